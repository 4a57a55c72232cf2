/*
 * verifier_state.h
 *	  What the parts of the verifier share.
 */
#ifndef KAFKA_SINK_VERIFIER_STATE_H
#define KAFKA_SINK_VERIFIER_STATE_H

#include "catalog/verified_table.h"
#include "engine/owner.h"
#include "engine/pipeline_options.h"
#include "replica/search.h"
#include "util/steady_clock.h"

typedef struct Verifier
{
	pg_uuid_t id;
	int64 generation;
	const Pipeline *pipeline;
	PipelineOptions options;
	Source *source; /* NULL after an error */
	MemoryContext source_context;
	List *seen_tables; /* as the last subjects_find() has read them */
	OwnerScope scope;
} Verifier;

/* A table as one look at the source and at our catalogs shows it. */
typedef struct Subject
{
	TablePair pair;
	VerifiedTable *known; /* NULL while the replica lacks the table */
	bool has_events;
	bool has_shown_columns; /* which of them the connector sends */
	bool is_replica;		/* for certain, and not just a table of the same name */
	bool is_stopped;
	TimestampTz last_event_at;
	int64 event_count;
	int64 gap_count;

	/* Of the events in its partitions' topics, which do not reach the replica's table. */
	int64 stray_count;
	TimestampTz last_stray_at;
	List *homeless_strays; /* those of the pair's whose topics have stopped, with no table */
} Subject;

/* A transaction as the pipeline's owner.  Neither changes the current memory context. */
extern void verifier_begin(Verifier *verifier);

/* If it has written, it commits only while the pipeline is as it was. */
extern void verifier_commit(Verifier *verifier);

/* Call outside a transaction.  Runs the work in one, and returns its error or NULL. */
extern ErrorData *verifier_try(Verifier *verifier, void (*work)(void *arg), void *arg);

extern Source *verifier_source(Verifier *verifier);

/* Ends the transaction, waits as catch_up_with_source(), and begins another. */
extern bool verifier_catch_up(Verifier *verifier);

/* Sets why the table's last try failed, and when to try again. */
extern void verifier_postpone(VerifiedTable *table, const char *problem, SteadyTime began_at);

/* The same, and stores the table.  Call outside a transaction. */
extern void verifier_note_failure(Verifier *verifier, VerifiedTable *table, const char *problem,
								  SteadyTime began_at);

#endif
