/*
 * verified_table.h
 *	  What the verifier knows of each table of a replica.  Only it writes this.
 */
#ifndef KAFKA_SINK_VERIFIED_TABLE_H
#define KAFKA_SINK_VERIFIED_TABLE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/uuid.h"

#include "document/document.h"
#include "util/bytes.h"

typedef enum TableState
{
	TABLE_OK,
	TABLE_SUSPECT,
	TABLE_REPAIRING,
} TableState;

typedef struct VerifiedTable
{
	Oid relation;

	/* The source's table, as it was when the replica last followed it. */
	const char *source_schema;
	const char *source_name;
	Oid source_id;
	uint64 source_storage;
	Bytes source_columns;
	Doc decimal_scales; /* an object, by the names of those that have one; may be absent */

	uint64 fingerprint;	  /* of all whose change casts doubt */
	uint64 cascade_count; /* of the changes that may have cascaded to it */

	TableState state;
	const char *reason;		 /* for that state; may be NULL */
	const char *problem;	 /* why the last try failed; may be NULL */
	bool is_adopted;		 /* events have come for it, or repair() has named it */
	TimestampTz verified_at; /* 0 if never */
	TimestampTz due_at;
	Bytes position;		/* of a search that is under way */
	bool is_incomplete; /* that search has left rows wrong, and must be repeated */

	/* It has no key, and a repair may have written rows whose events will write them again. */
	bool may_be_ahead;
	int64 events_at_repair;
} VerifiedTable;

extern List *verified_table_list(const pg_uuid_t *pipeline);

/* Just "decimal_scales".  It is empty for a table that the verifier has not met. */
extern Doc verified_table_scales(const pg_uuid_t *pipeline, Oid relation);

extern void verified_table_put(const pg_uuid_t *pipeline, const VerifiedTable *table);
extern void verified_table_remove(const pg_uuid_t *pipeline, Oid relation);

/* What keeps all tables from being verified, or NULL.  It writes only if that changes. */
extern void verified_table_set_problem(const pg_uuid_t *pipeline, const char *problem);

#endif
