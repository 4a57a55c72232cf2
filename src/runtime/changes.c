/*
 * changes.c
 *	  Making a transaction's changes to pipelines take effect when it commits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "runtime/changes.h"
#include "runtime/shared.h"

typedef struct Change
{
	pg_uuid_t pipeline;
	SubTransactionId made_in;
	bool is_new;
} Change;

/* In TopTransactionContext. */
static List *changes = NIL;

static int
compare_changes(const ListCell *a, const ListCell *b)
{
	return memcmp(&((Change *) lfirst(a))->pipeline, &((Change *) lfirst(b))->pipeline, UUID_LEN);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		list_sort(changes, compare_changes);
		foreach(cell, changes)
			pipeline_lock(&((Change *) lfirst(cell))->pipeline, LOCK_COMMIT, ExclusiveLock);
		return;
	}

	/* After PREPARE this makes the launcher watch the database, which finds the commit later. */
	if (changes != NIL && shared && (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE))
		shared_announce_change(MyDatabaseId);
	changes = NIL;
}

/* Ids rise, so everything from this one on was made in it or in its children. */
static void
at_subtransaction_end(SubXactEvent event, SubTransactionId ending, SubTransactionId parent,
					  void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && changes != NIL &&
		   ((Change *) llast(changes))->made_in >= ending)
		changes = list_delete_last(changes);
}

void
changes_note(const pg_uuid_t *pipeline)
{
	static bool is_registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Change *change = palloc(sizeof(Change));

	if (!is_registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		is_registered = true;
	}
	*change = (Change){*pipeline, GetCurrentSubTransactionId()};
	changes = lappend(changes, change);
	MemoryContextSwitchTo(caller);
}

void
changes_exclude_commits(const pg_uuid_t *pipeline)
{
	changes_note(pipeline);
	pipeline_lock(pipeline, LOCK_COMMIT, ExclusiveLock);
}

static Change *
find_change(const pg_uuid_t *pipeline)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		if (memcmp(&((Change *) lfirst(cell))->pipeline, pipeline, UUID_LEN) == 0)
			return lfirst(cell);
	}
	return NULL;
}

void
changes_note_new(const pg_uuid_t *pipeline)
{
	changes_note(pipeline);
	((Change *) llast(changes))->is_new = true;
}

bool
changes_take_new(const pg_uuid_t *pipeline)
{
	Change *change = find_change(pipeline);
	bool is_new = change && change->is_new;

	if (is_new)
		change->is_new = false;
	return is_new;
}

bool
changes_include(const pg_uuid_t *pipeline)
{
	return find_change(pipeline) != NULL;
}
