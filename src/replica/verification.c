/*
 * verification.c
 *	  Comparing one table with its source, and repairing it.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/pipeline_lock.h"
#include "engine/failure.h"
#include "replica/mend.h"
#include "replica/source_options.h"
#include "replica/verification.h"
#include "replica/withheld.h"
#include "util/injection.h"
#include "util/steady_clock.h"
#include "write/target/table_lock.h"

/* While rows are mended, the workers wait.  These bound how long. */
#define SOURCE_TIMEOUT_MS 3000
#define LOCK_TIMEOUT_MS 500

/* A connector that was far behind may yet send what a repair has written. */
#define RECHECK_USECS (5 * USECS_PER_MINUTE)

typedef struct Verification
{
	Search search;
	Verifier *verifier;
	const Subject *subject;
	VerifiedTable *table;
	MemoryContext context;
	SteadyTime began_at;
	int64 mended;
	char *row_problem;
} Verification;

static void
await_pipeline(Search *search)
{
	Verification *self = (Verification *) search;

	/* A keyed table may hold back the pipeline itself, with an event for a row that it lacks. */
	if (!verifier_catch_up(self->verifier) && !search->reader->is_keyed)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a table without a key cannot be verified while errors hold back the pipeline"));
}

static void
check_may_repair(const Verification *self)
{
	const TableReader *reader = self->search.reader;

	if (reader->unreadable_names->len > 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("rows differ, and mysql_fdw cannot read column %s exactly",
					   reader->unreadable_names->data),
				errhint("Have the connector take a new snapshot of the table."));

	/* The connector may leave it out on purpose, and ours may be the user's own. */
	if (!self->table->is_adopted)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"rows differ from the source's, but no event has arrived in topic \"%s\" to show which columns it sends",
				reader->pair->topic),
			errhint(
				"%s, or call kafka_sink.repair() with the table's name to copy all its columns. "
				"If it is no replica, take from the source's user the right to read it.",
				self->subject->stray_count > 0
					? "Give the connector publish.via.partition.root=true"
					: "Update a row of the source's table"));
}

static void
limit_source_wait(const Source *source, int timeout_ms)
{
	if (source_is_postgres(source))
		remote_session_set_timeout(source->session, timeout_ms);
}

static void
mend_and_commit(Verification *self, const Difference *differences, int count)
{
	Verifier *verifier = self->verifier;
	ErrorData *error;

	verifier_commit(verifier);
	inject_at("before_repair");
	verifier_begin(verifier);
	pipeline_lock(&verifier->id, LOCK_BATCH, ExclusiveLock);
	table_lock_limit_waits(LOCK_TIMEOUT_MS);
	limit_source_wait(verifier->source, SOURCE_TIMEOUT_MS);
	error = mend_rows(self->search.reader, differences, count, &self->mended);
	limit_source_wait(verifier->source, 0);
	if (error && self->row_problem == NULL)
		self->row_problem = MemoryContextStrdup(self->context, failure_text(NULL, error));
	if (self->table->state != TABLE_REPAIRING)
	{
		self->table->state = TABLE_REPAIRING;
		if (self->table->reason == NULL)
			self->table->reason = "rows differ from the source's";
		verified_table_put(&verifier->id, self->table);
	}
	verifier_commit(verifier);
	verifier_begin(verifier);
}

static void
repair(Search *search, const Difference *differences, int count)
{
	Verification *self = (Verification *) search;

	if (count > 0)
		check_may_repair(self);
	for (int start = 0, end; start < count; start = end)
	{
		Size size = 0;

		for (end = start; end < count && size < SEARCH_CHUNK_BYTES; end++)
			size += differences[end].size;
		mend_and_commit(self, differences + start, end - start);
	}
}

static void
finish(Verification *self)
{
	const TableReader *reader = self->search.reader;
	VerifiedTable *table = self->table;
	int64 interval = source_options_verify_every(self->verifier->pipeline);

	if (reader->lacked_names->len > 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the replica has no column %s", reader->lacked_names->data),
				errhint("Add it, or take from the source's user the right to read it."));

	/* Only a search that finds nothing shows that such a table took its rows. */
	if (self->mended > 0 && !reader->is_keyed)
		return;
	if (table->state == TABLE_REPAIRING)
	{
		/* The rest of the transactions from which rows were taken is still on its way. */
		if (self->verifier->options.transactions.topic)
			verifier_catch_up(self->verifier);
		interval = Min(interval, RECHECK_USECS);
		table->may_be_ahead = !reader->is_keyed;
		table->events_at_repair = self->subject->event_count;
	}

	/* Events have come since, and have doubled nothing. */
	else if (table->events_at_repair != self->subject->event_count)
		table->may_be_ahead = false;
	table->reason = withheld_columns_doubt(reader->source, reader->pair->source);
	table->state = table->reason ? TABLE_SUSPECT : TABLE_OK;
	table->verified_at = GetCurrentTimestamp();
	table->due_at = table->verified_at + interval;
}

static void
advance(void *arg)
{
	Verification *self = arg;
	VerifiedTable *table = self->table;
	const TablePair *pair = &self->subject->pair;
	bool was_repairing = table->state == TABLE_REPAIRING;

	pgstat_report_activity(STATE_RUNNING, psprintf("verifying %s", pair->name));
	self->search = (Search){table_reader_create(verifier_source(self->verifier), pair),
							await_pipeline,
							repair,
							.spans_transactions = true,
							.is_gentle = table->state == TABLE_OK,
							.position = table->position};
	search_advance(&self->search);
	if (self->mended > 0)
		ereport(LOG, errmsg("pipeline \"%s\" repaired " INT64_FORMAT " rows of %s",
							self->verifier->pipeline->name, self->mended, pair->name));
	table->position = self->search.position;
	if (was_repairing && self->mended > 0 && !self->search.reader->is_keyed && !self->row_problem)
		self->row_problem = "rows differ again after a repair; a column may be too narrow";

	/* The row may fit once the rest of the table is right, so the next try goes on from here. */
	table->is_incomplete |= self->row_problem != NULL;
	if (self->search.is_done && !table->is_incomplete)
		finish(self);
	if (self->search.is_done)
		table->is_incomplete = false;
	if (self->row_problem)
		verifier_postpone(table, self->row_problem, self->began_at);
	else
		table->problem = NULL;
	verified_table_put(&self->verifier->id, table);
}

void
verification_advance(Verifier *verifier, Subject *subject)
{
	Verification self = {.verifier = verifier,
						 .subject = subject,
						 .table = subject->known,
						 .context = CurrentMemoryContext,
						 .began_at = steady_now()};
	ErrorData *error = verifier_try(verifier, advance, &self);

	search_abandon(&self.search);
	if (error)
		verifier_note_failure(verifier, self.table, failure_text(NULL, error), self.began_at);
	pgstat_report_activity(STATE_IDLE, NULL);
}
