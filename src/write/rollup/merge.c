/*
 * merge.c
 *	  Grouping a batch's messages, and merging the groups into the stored ones.
 *
 * A count(DISTINCT) grows by the values that its table of values did not have yet.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "util/text_list.h"
#include "write/rollup/layout.h"
#include "write/rollup/merge.h"
#include "write/rollup/old_groups.h"

#define ROWS "\"kafka_sink rows\""

RollupTable *
rollup_table_create(const pg_uuid_t *pipeline, Rollup *rollup)
{
	RollupTable *self = rollup->kept = palloc0(sizeof(RollupTable));

	self->pipeline = pipeline;
	self->rollup = rollup;
	self->context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink rollup", ALLOCSET_DEFAULT_SIZES);
	self->slot = MakeSingleTupleTableSlot(rollup->input->descriptor, &TTSOpsMinimalTuple);
	return self;
}

/* It must never spill, since it outlasts subtransactions. */
static void
begin_inputs(RollupTable *self)
{
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->inputs = tuplestore_begin_heap(false, false, MAX_KILOBYTES);
	MemoryContextSwitchTo(caller);
}

void
rollup_table_add(RollupTable *self, MinimalTuple input)
{
	if (unlikely(self->inputs == NULL))
		begin_inputs(self);
	tuplestore_puttupleslot(self->inputs, ExecStoreMinimalTuple(input, self->slot, false));
	self->count++;
}

void
rollup_table_discard(RollupTable *self)
{
	MemoryContextReset(self->context);
	self->inputs = NULL;
	self->count = 0;
}

static Tuplestorestate *
run_over_messages(const Rollup *rollup, Query *definition)
{
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
	Query *query = copyObject(definition);
	QueryDesc *executor;

	AcquireRewriteLocks(query, true, false);
	SetTuplestoreDestReceiverParams(receiver, rows, CurrentMemoryContext, true, NULL, NULL);
	executor = CreateQueryDesc(pg_plan_query(linitial(QueryRewrite(query)), rollup->text, 0, NULL),
							   rollup->text, GetActiveSnapshot(), InvalidSnapshot, receiver, NULL,
							   rollup->environment, 0);
	ExecutorStart(executor, 0);
	compat_executor_run(executor);
	ExecutorFinish(executor);
	ExecutorEnd(executor);
	FreeQueryDesc(executor);
	return rows;
}

/* The statement reads the rows as ROWS.  This ends them. */
static void
execute_over(const char *statement, Tuplestorestate *rows, TupleDesc descriptor)
{
	EphemeralNamedRelationData relation = {{.name = "kafka_sink rows",
											.tupdesc = descriptor,
											.enrtype = ENR_NAMED_TUPLESTORE,
											.enrtuples = (double) tuplestore_tuple_count(rows)},
										   rows};

	SPI_register_relation(&relation);
	rollup_execute(statement);
	SPI_unregister_relation(relation.md.name);
	tuplestore_end(rows);
}

static char *
merged_value(const char *column, Merge merge)
{
	if (merge != MERGE_ADD)
		return psprintf("%s(stored.%s, excluded.%s)", merge == MERGE_LEAST ? "least" : "greatest",
						column, column);
	return psprintf(
		"coalesce(stored.%s OPERATOR(pg_catalog.+) excluded.%s, stored.%s, excluded.%s)", column,
		column, column, column);
}

static void
add_assignment(StringInfo list, const char *column, const char *value)
{
	text_list_append(list, ", ", psprintf("%s = %s", column, value));
}

static char *
upsert_text(const Rollup *rollup, const char *table, const char *columns, const char *select,
			const StringInfoData *assignments)
{
	return psprintf("INSERT INTO %s AS stored (%s) %s ON CONFLICT (%s) DO %s%s", table, columns,
					select, rollup_index_columns(rollup),
					assignments->len > 0 ? "UPDATE SET " : "NOTHING", assignments->data);
}

static void
merge_distinct(const Rollup *rollup, const RollupLayout *layout, int index, const char *groups)
{
	Query *values = ((Part *) list_nth(rollup->parts, index))->values;
	const char *column = rollup_column_name(rollup->state, rollup->key_count + index);
	char *keys = rollup_column_list(rollup->state, rollup->key_count);
	const char *comma = rollup->key_count > 0 ? ", " : "";
	StringInfo assignment = makeStringInfo();

	add_assignment(assignment, column, merged_value(column, MERGE_ADD));
	execute_over(
		psprintf("WITH added AS (INSERT INTO %s %s ON CONFLICT DO NOTHING RETURNING *) %s",
				 layout->values[index], groups,
				 upsert_text(rollup, layout->state, psprintf("%s%s%s", keys, comma, column),
							 psprintf("SELECT %s%spg_catalog.count(*) FROM added GROUP BY (%s)",
									  keys, comma, keys),
							 assignment)),
		run_over_messages(rollup, values), ExecTypeFromTL(values->targetList));
}

/* With a state of its own, that is left in SPI_tuptable. */
static void
merge_totals(const Rollup *rollup, const RollupLayout *layout, const char *groups)
{
	StringInfo assignments = makeStringInfo();
	ListCell *cell;

	foreach(cell, rollup->parts)
	{
		const char *column =
			rollup_column_name(rollup->state, rollup->key_count + foreach_current_index(cell));

		add_assignment(assignments, column, merged_value(column, ((Part *) lfirst(cell))->merge));
	}
	execute_over(psprintf("%s%s",
						  upsert_text(rollup, layout->state ? layout->state : layout->table,
									  rollup_column_list(rollup->state, rollup->state->natts),
									  groups, assignments),
						  layout->state ? " RETURNING *" : ""),
				 run_over_messages(rollup, rollup->totals), rollup->state);
}

static Tuplestorestate *
make_results(const Rollup *rollup, const SPITupleTable *states)
{
	Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
	ExprContext *evaluation = CreateStandaloneExprContext();
	ProjectionInfo *projection = ExecBuildProjectionInfo(
		rollup->results, evaluation, MakeSingleTupleTableSlot(rollup->columns, &TTSOpsVirtual),
		NULL, NULL);

	evaluation->ecxt_scantuple = MakeSingleTupleTableSlot(states->tupdesc, &TTSOpsHeapTuple);
	for (uint64 i = 0; i < states->numvals; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(evaluation);
		ExecStoreHeapTuple(states->vals[i], evaluation->ecxt_scantuple, false);
		tuplestore_puttupleslot(rows, ExecProject(projection));
	}
	FreeExprContext(evaluation, true);
	return rows;
}

static void
write_results(const Rollup *rollup, const RollupLayout *layout, const SPITupleTable *states)
{
	StringInfo assignments = makeStringInfo();

	for (int i = 0; i < rollup->columns->natts; i++)
	{
		const char *column = rollup_column_name(rollup->columns, i);

		if (!rollup_is_key(rollup, i))
			add_assignment(assignments, column, psprintf("excluded.%s", column));
	}
	execute_over(upsert_text(rollup, layout->table,
							 rollup_column_list(rollup->columns, rollup->columns->natts),
							 "TABLE " ROWS, assignments),
				 make_results(rollup, states), rollup->columns);
}

void
rollup_table_merge(RollupTable *self)
{
	const Rollup *rollup = self->rollup;
	RollupLayout layout;
	const char *groups;

	SPI_connect();
	layout = rollup_layout_open(rollup);
	groups = psprintf("SELECT * FROM " ROWS "%s",
					  rollup_unexpired_clause(self->pipeline, rollup, &layout));
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (self->inputs == NULL)
		begin_inputs(self);
	rollup->messages->reldata = self->inputs;
	for (int i = 0; i < list_length(rollup->parts); i++)
	{
		if (layout.values[i])
			merge_distinct(rollup, &layout, i, groups);
	}
	merge_totals(rollup, &layout, groups);
	if (layout.state)
		write_results(rollup, &layout, SPI_tuptable);
	PopActiveSnapshot();
	SPI_finish();
	rollup_table_discard(self);
}
