/*
 * verifier.c
 *	  The process that keeps a replica equal to its source.
 *
 * It reads the source's catalog again and again, follows what has changed there, and verifies the
 * tables that are due.  Those in doubt come first.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "engine/failure.h"
#include "replica/source_changes.h"
#include "replica/source_options.h"
#include "replica/spot_check.h"
#include "replica/subjects.h"
#include "replica/verification.h"
#include "replica/verifier.h"
#include "supervisor/process.h"
#include "supervisor/shared.h"
#include "util/steady_clock.h"

#define MIN_POLL_MS 2000

/* Reading a large catalog takes at most this part of the time. */
#define POLL_FACTOR 20

/* Events that pause for so long are not those of a snapshot. */
#define QUIET_MS 10000

typedef struct Launch
{
	pg_uuid_t pipeline;
	int64 generation;
	Oid database;
	Oid owner;
} Launch;

typedef struct Look
{
	Verifier *verifier;
	List *subjects;
	List *known_tables;
	ErrorData *error;
} Look;

/* In the worker. */
static BackgroundWorkerHandle *handle = NULL;

static void
end_verifier(int code, Datum arg)
{
	if (handle)
		TerminateBackgroundWorker(handle);
}

void
verifier_keep_running(const Pipeline *pipeline, int64 generation)
{
	static bool is_first_start = true;
	Launch launch = {pipeline->id, generation, MyDatabaseId, pipeline->owner};
	BackgroundWorker process;
	MemoryContext caller;
	pid_t pid;

	if (source_options_server(pipeline) == NULL ||
		(handle && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED))
		return;
	if (is_first_start)
		before_shmem_exit(end_verifier, (Datum) 0);
	is_first_start = false;
	if (handle)
		pfree(handle);
	handle = NULL;
	process = process_describe("kafka_sink_verifier_main", "verifier");
	memcpy(process.bgw_extra, &launch, sizeof(launch));
	caller = MemoryContextSwitchTo(TopMemoryContext);
	RegisterDynamicBackgroundWorker(&process, &handle);
	MemoryContextSwitchTo(caller);
	if (handle == NULL)
		verified_table_set_problem(&pipeline->id, NO_FREE_PROCESS);
}

static void
find_subjects(void *arg)
{
	Look *look = arg;

	look->subjects = subjects_find(look->verifier, &look->known_tables);
}

static void
store_problem(void *arg)
{
	const Look *look = arg;

	verified_table_set_problem(&look->verifier->id,
							   look->error ? failure_text(NULL, look->error) : NULL);
}

static bool
is_due(const Verifier *verifier, const Subject *subject, TimestampTz now)
{
	const VerifiedTable *table = subject->known;

	/* A stopped topic has events to come, which no wait takes into account. */
	if (table == NULL || subject->is_stopped)
		return false;
	if (now >= table->due_at || table->problem)
		return now >= table->due_at;
	if (table->verified_at == 0)
		return subject->has_events &&
			   TimestampDifferenceExceeds(subject->last_event_at, now, QUIET_MS);
	return now - table->verified_at >= source_options_verify_every(verifier->pipeline);
}

static int
compare_urgency(const ListCell *a, const ListCell *b)
{
	const VerifiedTable *left = ((Subject *) lfirst(a))->known;
	const VerifiedTable *right = ((Subject *) lfirst(b))->known;

	if ((left->state == TABLE_OK) != (right->state == TABLE_OK))
		return left->state == TABLE_OK ? 1 : -1;
	return timestamp_cmp_internal(left->due_at, right->due_at);
}

/* Does a part of each table that is due.  It begins none after the deadline. */
static void
verify_due_tables(Verifier *verifier, List *subjects, SteadyTime deadline)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink table", ALLOCSET_DEFAULT_SIZES);
	List *due = NIL;
	ListCell *cell;

	foreach(cell, subjects)
	{
		if (is_due(verifier, lfirst(cell), GetCurrentTimestamp()))
			due = lappend(due, lfirst(cell));
	}
	list_sort(due, compare_urgency);
	foreach(cell, due)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		verification_advance(verifier, lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		if (steady_now() >= deadline)
			break;
	}
}

static void
work_once(Verifier *verifier)
{
	SteadyTime began_at = steady_now();
	Look look = {verifier};
	SteadyTime next_look;
	long pause_ms;

	look.error = verifier_try(verifier, find_subjects, &look);
	pause_ms =
		Max(MIN_POLL_MS, POLL_FACTOR * TimestampDifferenceMilliseconds(began_at, steady_now()));
	if (look.error)
		pause_ms = MIN_POLL_MS;
	else
		look.error = source_changes_follow(verifier, look.subjects, look.known_tables);
	verifier_try(verifier, store_problem, &look);
	next_look = TimestampTzPlusMilliseconds(steady_now(), pause_ms);
	verify_due_tables(verifier, look.subjects, next_look);
	spot_check_tables(verifier, look.subjects, next_look);
	pgstat_report_stat(true);
	process_sleep(Min(pause_ms, TimestampDifferenceMilliseconds(steady_now(), next_look)));
}

extern PGDLLEXPORT void kafka_sink_verifier_main(Datum arg);

void
kafka_sink_verifier_main(Datum arg)
{
	MemoryContext loop_context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink loop", ALLOCSET_DEFAULT_SIZES);
	Verifier verifier;
	Launch launch;

	memcpy(&launch, MyBgworkerEntry->bgw_extra, sizeof(launch));
	verifier = (Verifier){launch.pipeline, launch.generation,
						  .source_context = AllocSetContextCreate(
							  TopMemoryContext, "kafka_sink source", ALLOCSET_DEFAULT_SIZES)};
	process_set_up();
	BackgroundWorkerInitializeConnectionByOid(launch.database, launch.owner,
											  COMPAT_WORKER_CONNECT_FLAGS);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	for (;; MemoryContextReset(loop_context))
	{
		MemoryContextSwitchTo(loop_context);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		work_once(&verifier);
	}
}
