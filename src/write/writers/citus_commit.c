/*
 * citus_commit.c
 *	  Making rows on Citus's data nodes commit together with the offsets.
 *
 * In Citus's two-phase commit, the coordinator's own commit is the decision, and the offsets are
 * part of that.  Three things must hold, which Citus alone does not ensure:
 *
 *	- The protocol is used.  If one shard was written, Citus commits it first and itself after.
 *	- The decision is on disk before any data node hears of it.
 *	- No earlier batch is still only prepared on a data node.  Its new rows would be invisible, so
 *	  an update or a delete would pass them by.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "util/text_list.h"
#include "write/writers/citus_commit.h"

/* A healthy commit is between its phases for much less than this. */
#define LOOKS 10
#define PAUSE_MS 100

/* The node's error, or else a transaction that has committed here and is only prepared there. */
static const char *const unfinished_query =
	"SELECT pg_catalog.concat(nodename, ':', nodeport), success, coalesce(gid, result)"
	" FROM pg_catalog.run_command_on_workers($$"
	"   SELECT pg_catalog.string_agg(gid, ' ') FROM pg_catalog.pg_prepared_xacts $$)"
	" LEFT JOIN pg_catalog.pg_dist_transaction"
	"   ON gid OPERATOR(pg_catalog.=) ANY (pg_catalog.string_to_array(result, ' '))"
	" WHERE NOT success OR gid IS NOT NULL";

static FullTransactionId two_phase_transaction;
static FullTransactionId checked_transaction;

static bool may_be_unfinished = true;
static bool is_listening = false;
static emit_log_hook_type next_log_hook = NULL;

static void
execute(const char *sql)
{
	int result = SPI_execute(sql, false, 0);

	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
}

static bool
may_insert(const Target *target, const Column *column)
{
	return pg_class_aclcheck(target->relation, GetUserId(), ACL_INSERT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(target->relation, column->number, GetUserId(), ACL_INSERT) ==
			   ACLCHECK_OK;
}

/* Citus has no setting for it, but this kind of statement turns it on even if it has no rows. */
static void
use_two_phase_commit(const Target *target)
{
	StringInfo names = makeStringInfo();
	StringInfo nulls = makeStringInfo();

	for (const Column *column = target->columns; column < target->columns + target->column_count;
		 column++)
	{
		if (column->is_generated || !may_insert(target, column))
			continue;
		text_list_append(names, ", ", quote_identifier(column->name));
		text_list_append(nulls, ", ",
						 psprintf("NULL::%s", format_type_be_qualified(column->converter->type)));
	}
	if (names->len == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", target->name),
				errhint("Grant INSERT on it, which every write to a Citus table needs."));
	execute(psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s WHERE false",
					 target->name, names->data, nulls->data));
	ForceSyncCommit();
}

/* A warning is all that tells of a failure in the second phase. */
static void
note_warning(ErrorData *report)
{
	may_be_unfinished |= report->elevel >= WARNING;
	if (next_log_hook)
		next_log_hook(report);
}

/* Asking takes a new connection to each node, which a worker avoids if it has heard of no harm. */
static bool
must_ask_nodes(void)
{
	if (MyBgworkerEntry == NULL || log_min_messages > WARNING)
		return true;
	if (!is_listening)
	{
		next_log_hook = emit_log_hook;
		emit_log_hook = note_warning;
		is_listening = true;
	}
	return may_be_unfinished;
}

static char *
result_text(uint64 row, int column)
{
	return SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column);
}

/* Those of the earlier ones that are still unfinished; all, if there has been no earlier look. */
static List *
find_unfinished(List *earlier, char **node)
{
	List *found = NIL;

	execute(unfinished_query);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		String *name = makeString(result_text(i, 3));

		if (result_text(i, 2)[0] == 'f')
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("could not ask data node %s for its prepared transactions: %s",
						   result_text(i, 1), strVal(name)),
					errhint("Start the node, or let the pipeline's owner connect to it."));
		if (earlier != NIL && !list_member(earlier, name))
			continue;
		found = lappend(found, name);
		*node = result_text(i, 1);
	}
	return found;
}

static void
await_earlier_commits(void)
{
	List *unfinished = NIL;
	char *node = NULL;

	for (int looks = 1; (unfinished = find_unfinished(unfinished, &node)) != NIL; looks++)
	{
		if (looks == LOOKS)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("data node %s has yet to commit the prepared transaction \"%s\"", node,
					   strVal(llast(unfinished))),
				errdetail("Until then, updates and deletes could miss its rows."),
				errhint(
					"Citus commits it within citus.recover_2pc_interval. SELECT recover_prepared_transactions() does so now."));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PAUSE_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	may_be_unfinished = false;
}

void
citus_prepare_to_write(const Target *target, bool reads_rows)
{
	FullTransactionId transaction = GetTopFullTransactionId();

	if (reads_rows && !FullTransactionIdEquals(checked_transaction, transaction))
	{
		if (must_ask_nodes())
			await_earlier_commits();
		checked_transaction = transaction;
	}

	/* Neither effect is undone with a subtransaction. */
	if (!FullTransactionIdEquals(two_phase_transaction, transaction))
	{
		use_two_phase_commit(target);
		two_phase_transaction = transaction;
	}
}
