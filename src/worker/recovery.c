/*
 * recovery.c
 *	  What a worker does about an error: it retries, or fails the pipeline.
 */
#include "postgres.h"

#include "access/xact.h"

#include "engine/failure.h"
#include "util/back_off.h"
#include "util/blame.h"
#include "util/steady_clock.h"
#include "worker/crash_guard.h"
#include "worker/fence.h"
#include "worker/recovery.h"
#include "worker/report.h"
#include "worker/slot.h"

char *
worker_describe_entry(const Entry *entry, const char *table)
{
	return psprintf("offset " INT64_FORMAT " of partition %d of topic \"%s\"%s%s",
					entry->record.offset, entry->record.partition, entry->record.topic,
					table ? ", for table " : "", table ? table : "");
}

void
worker_fail(Worker *worker, const char *text, const char *detail)
{
	worker->is_fatal = true;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", text),
			detail ? errdetail("%s", detail) : 0);
	pg_unreachable();
}

/* An error's text may quote a message, so the log gets it only if it is ours or an outage's. */
static void
log_error(const Worker *worker, const ErrorData *error, bool is_fatal)
{
	bool may_quote_data = !worker->is_fatal && worker->entry_count > 0 &&
						  (failure_is_of_message(error) || failure_is_from_function(error));

	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("pipeline \"%s\" %s: %s", worker->slot->name, is_fatal ? "failed" : "will retry",
				   may_quote_data ? psprintf("error %s", unpack_sql_state(error->sqlerrcode))
								  : error->message),
			errhint("See kafka_sink.status."));
}

/* Whatever the error, the messages that wait are held back by it. */
static char *
describe_error(Worker *worker, const ErrorData *error)
{
	const Batch *batch = &worker->batch;

	if (worker->is_fatal || worker->is_behind_database || worker->entry_count == 0)
		return failure_text(NULL, error);
	return psprintf("%s\nCONTEXT: %s", plan_error_text(worker->plan, NULL, error),
					batch->failed_at
						? worker_describe_entry(batch->failed_at, batch->failed_table)
						: worker_describe_entry(worker->entries, worker->pipeline->target));
}

/* Locks, memory, temporary files and the risk of a deadlock all grow with a transaction. */
static bool
may_pass_in_smaller_batches(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   error->sqlerrcode == ERRCODE_OUT_OF_MEMORY ||
		   error->sqlerrcode == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED ||
		   error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

static bool
needs_new_process(const Worker *worker, const ErrorData *error)
{
	/* A retry would write again what has been committed.  A new process reads the offsets. */
	if (worker->is_behind_database)
		return true;

	/* ALTER DATABASE and ALTER ROLE reach only the sessions that begin afterwards. */
	return error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION && DefaultXactReadOnly;
}

static void
record_failure(Worker *worker, const char *text)
{
	worker_begin_fenced(worker, ShareLock);
	worker_record_failure(&worker->id, text);
	worker_commit(worker);
	worker->is_guarded = false;
	slot_exit(true);
}

/* An error in here ends the process, and the launcher starts another. */
void
worker_recover(Worker *worker, const ErrorData *error)
{
	bool is_fatal = worker->is_fatal || blame_of_error(error) == BLAME_CORRUPTION;
	char *text = describe_error(worker, error);

	worker->batch.failed_at = NULL;

	if (is_fatal || worker->failures == 0)
		log_error(worker, error, is_fatal);
	if (is_fatal)
		record_failure(worker, text);
	if (needs_new_process(worker, error))
		ereport(FATAL, errcode(error->sqlerrcode), errmsg_internal("%s", error->message));

	slot_show_error(worker, text);
	worker->failures++;
	worker->retry_at = TimestampTzPlusMilliseconds(steady_now(), back_off_ms(worker->failures));
	worker->next_survey = Min(worker->next_survey, worker->retry_at);
	worker->open_keys = NULL;
	if (may_pass_in_smaller_batches(error) && worker->entry_count > 0)
		worker->batch_limit = Max(1, Min(worker->batch_limit, worker->entry_count) / 4);
	report_progress(worker);
	crash_guard_disarm(worker);
}
