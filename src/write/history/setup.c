/*
 * setup.c
 *	  Starting, mending and ending a target's history, as the option "history" says.
 *
 * The trigger's argument is the id of the pipeline that made it.  Only that one removes it, so that
 * pipelines with and without the option can share a table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "util/invalidation.h"
#include "util/sql_text.h"
#include "util/text_list.h"
#include "write/history/columns.h"
#include "write/history/follow_ddl.h"
#include "write/history/setup.h"
#include "write/target/table_lock.h"
#include "write/writer.h"

/* They fire in the order of their names, and ours must be before one that writes the row again. */
#define ROW_TRIGGER "KafkaSink_history"
#define TRUNCATE_TRIGGER "KafkaSink_history_truncate"

#define WITHOUT_HISTORY "set \"history\" to false for this table, in the option \"tables\""

typedef struct Setup
{
	TableChange change;
	pg_uuid_t pipeline;
	int key_count;
	AttrNumber key[INDEX_MAX_KEYS];
	Oid collations[INDEX_MAX_KEYS];
	uint64 columns_hash; /* when it was planned */
} Setup;

static char *
id_text(const pg_uuid_t *pipeline)
{
	return DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(pipeline)));
}

/* Another pipeline may go by another key, but the primary one is good for all. */
static bool
has_fitting_key(const History *history, const Target *target)
{
	int in_key = 0;
	int in_primary_key = 0;
	int primary_count = 0;

	for (const Column *column = target->columns; column < target->columns + target->column_count;
		 column++)
	{
		primary_count += column->in_primary_key;
		for (int i = 0; i < history->key_count; i++)
		{
			in_key += column->is_key && history_key_origin(history, i) == column->number - 1;
			in_primary_key +=
				column->in_primary_key && history_key_origin(history, i) == column->number - 1;
		}
	}
	return (in_key == history->key_count && in_key == target->key_count) ||
		   (in_primary_key == history->key_count && in_primary_key == primary_count);
}

static bool
is_in_order(Target *target, Relation table, const Trigger *trigger)
{
	History *history;
	bool result;

	if (trigger == NULL || trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
		return false;
	watch_relation(target->watch, trigger->tgconstrrelid);
	history = history_open(table, trigger->tgconstrrelid, AccessShareLock);
	result = history_is_usable(history) && has_fitting_key(history, target);
	history_close(history);
	return result;
}

void
history_describe(Target *target)
{
	Relation table = table_open(target->relation, NoLock);
	const Trigger *trigger = history_trigger(table);

	if (target->options.keeps_history && relation_is_history(table))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot write messages to %s, which is the history of a table", target->name),
			errhint(
				"Rename the history table with ALTER TABLE. It keeps recording versions under any name."));

	/* A table without a history can cascade into one that has one. */
	target->needs_times = trigger || target->options.keeps_history;
	if (trigger && trigger->tgisclone)
		target->history_is_due = false;
	else if (target->options.keeps_history && target->key_count > 0)
		target->history_is_due = !is_in_order(target, table, trigger);
	else
		target->history_is_due = trigger && trigger->tgnargs == 1 &&
								 strcmp(trigger->tgargs[0], id_text(target->pipeline)) == 0;
	table_close(table, NoLock);
}

/* One that was ended, or whose table was dropped, is taken up again.  InvalidOid if there is none.
 */
static Oid
find_history(Relation table)
{
	const Trigger *trigger = history_trigger(table);
	Oid found = trigger ? trigger->tgconstrrelid
						: get_relname_relid(history_name(RelationGetRelationName(table)),
											RelationGetNamespace(table));

	if (trigger || !OidIsValid(found))
		return found;
	if (!history_is_left_over(found, table->rd_rel->relowner))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("%s exists, and is not the history of %s", sql_relation_name(found),
					   sql_relation_name(RelationGetRelid(table))),
				errhint("Rename the existing table, or " WITHOUT_HISTORY "."));
	return found;
}

/* Two rows can then have one key for a while, and would close each other's versions. */
static bool
key_is_deferrable(const Target *target)
{
	Relation index;
	bool result;

	if (!OidIsValid(target->key_index))
		return false;
	index = index_open(target->key_index, AccessShareLock);
	result = !index->rd_index->indimmediate;
	index_close(index, AccessShareLock);
	return result;
}

static void
check_kind(const Target *target)
{
	if (!target->traits.is_table || target->writer->is_delegated ||
		(!target->traits.is_partitioned && find_inheritance_children(target->relation, NoLock)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot keep a history of %s", target->name),
				errdetail("Only plain and partitioned tables can have one."),
				errhint("Write to such a table, or " WITHOUT_HISTORY "."));
	if (target->key_count == 0 || target->key_count > INDEX_MAX_KEYS - 2)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
			errmsg("option \"history\" needs a key of 1 to %d columns in %s", INDEX_MAX_KEYS - 2,
				   target->name),
			errhint(
				"Add a primary key, or name the columns of a unique index in \"key_columns\"."));
	if (key_is_deferrable(target))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot keep a history of %s, whose key is deferrable", target->name),
				errhint("Create the key again without DEFERRABLE, or " WITHOUT_HISTORY "."));
}

void
history_check(const Target *target)
{
	Relation table;
	Oid schema = get_rel_namespace(target->relation);

	if (!target->options.keeps_history)
		return;
	check_kind(target);
	if (!target->history_is_due)
		return;
	target_check_ownership(target);
	table = table_open(target->relation, NoLock);
	if (!OidIsValid(find_history(table)) &&
		compat_schema_aclcheck(schema, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to create the history of %s", target->name),
				errhint("GRANT CREATE ON SCHEMA %s TO %s;",
						quote_identifier(get_namespace_name(schema)),
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
	table_close(table, NoLock);
}

static char *
list_columns(Relation table, const char *prefix, const char *(*text_of)(Form_pg_attribute))
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		if (history_keeps(column))
			text_list_append(list, ", ", psprintf("%s%s", prefix, text_of(column)));
	}
	return list->data;
}

static Oid
create_history(Relation table)
{
	char *name = history_name(RelationGetRelationName(table));
	Oid schema = RelationGetNamespace(table);
	char *qualified = quote_qualified_identifier(get_namespace_name(schema), name);
	Oid versions;

	table_change_execute(psprintf("CREATE TABLE %s (%s, " HISTORY_FROM
								  " pg_catalog.timestamptz NOT NULL, " HISTORY_TO
								  " pg_catalog.timestamptz, " HISTORY_ID
								  " bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY)",
								  qualified, list_columns(table, "", history_column_definition)),
						 false);
	versions = get_relname_relid(name, schema);

	/* Default privileges must not show rows that a policy hides. */
	if (table->rd_rel->relrowsecurity)
		history_alter(versions, "ENABLE ROW LEVEL SECURITY");
	history_follow_owner(versions, table->rd_rel->relowner);
	return versions;
}

static void
index_history(const Setup *self, Relation table, Oid versions)
{
	History *history = history_open(table, versions, RowExclusiveLock);
	Oid old = history->index ? RelationGetRelid(history->index) : InvalidOid;
	bool is_same = history->index && history->key_count == self->key_count;
	StringInfo key = makeStringInfo();

	for (int i = 0; i < self->key_count; i++)
	{
		is_same = is_same && history_key_origin(history, i) == self->key[i] - 1;
		appendStringInfoString(
			key, history_name_of(TupleDescAttr(RelationGetDescr(table), self->key[i] - 1)));
		if (OidIsValid(self->collations[i]))
			appendStringInfo(key, " COLLATE %s", generate_collation_name(self->collations[i]));
		appendStringInfoString(key, ", ");
	}
	history_close(history);
	if (is_same)
		return;
	if (OidIsValid(old))
		table_change_execute(psprintf("DROP INDEX %s", sql_relation_name(old)), false);
	table_change_execute(psprintf("CREATE INDEX ON %s (%s" HISTORY_FROM ", " HISTORY_ID ")",
								  sql_relation_name(versions), key->data),
						 false);
}

/* Nothing tells when the rows in a new history were written, or what an old one has missed. */
static void
catch_up(Relation table, Oid versions, bool is_new)
{
	History *history = history_open(table, versions, RowExclusiveLock);
	const char *rows = sql_relation_name(RelationGetRelid(table));
	const char *name = sql_relation_name(versions);
	const char *values = list_columns(table, "", history_value_of);
	const char *same_key = history_same_key(history);
	StringInfo missing = makeStringInfo();

	for (int i = 0; i < history->key_count; i++)
		appendStringInfo(missing, "%spg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0",
						 i > 0 ? " AND " : "",
						 history_value_of(TupleDescAttr(RelationGetDescr(table),
														history_key_origin(history, i))));
	history_close(history);
	if (!is_new)
	{
		table_change_execute(
			psprintf(
				"UPDATE %s AS h SET " HISTORY_TO " = GREATEST(" HISTORY_FROM
				", pg_catalog.now()) WHERE " HISTORY_TO " IS NULL AND NOT EXISTS"
				" (SELECT FROM %s AS t WHERE %s AND pg_catalog.record_image_eq(ROW(%s), ROW(%s)))",
				name, rows, same_key, list_columns(table, "h.", history_name_of), values),
			false);
		appendStringInfo(
			missing, " AND NOT EXISTS (SELECT FROM %s AS h WHERE h." HISTORY_TO " IS NULL AND %s)",
			name, same_key);
	}
	table_change_execute(
		psprintf("INSERT INTO %s (%s, " HISTORY_FROM ") SELECT %s, %s FROM %s AS t WHERE %s", name,
				 list_columns(table, "", history_name_of), values,
				 is_new ? "'-infinity'"
						: psprintf("GREATEST(pg_catalog.now(), (SELECT pg_catalog.max(h." HISTORY_TO
								   ") FROM %s AS h WHERE %s))",
								   name, same_key),
				 rows, missing->data),
		false);
}

static void
drop_triggers(const TableChange *change, bool yields)
{
	Relation table;
	const Trigger *trigger;
	char *name;

	if (yields)
		table_lock_exclusively(change->relation, "end its history");
	if ((table = try_table_open(change->relation, AccessExclusiveLock)) == NULL)
		return;
	trigger = history_trigger(table);
	name = trigger ? pstrdup(trigger->tgname) : NULL;
	table_close(table, NoLock);
	if (name)
		table_change_execute(
			psprintf("DROP TRIGGER %s ON %s; DROP TRIGGER IF EXISTS \"" TRUNCATE_TRIGGER "\" ON %s",
					 quote_identifier(name), sql_relation_name(change->relation),
					 sql_relation_name(change->relation)),
			yields);
}

/* Not by SQL, which would need USAGE on our schema.  It fires in a replica's role too. */
static void
create_trigger(const Setup *self, Oid versions)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	bool is_for_rows = OidIsValid(versions);

	statement->trigname = is_for_rows ? ROW_TRIGGER : TRUNCATE_TRIGGER;
	statement->funcname = list_make1(makeString("keep_history"));
	statement->args = list_make1(makeString(id_text(&self->pipeline)));
	statement->row = statement->isconstraint = is_for_rows;
	statement->replace = !is_for_rows;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = is_for_rows
							? TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE
							: TRIGGER_TYPE_TRUNCATE;
	CreateTriggerFiringOn(statement, NULL, self->change.relation, versions, InvalidOid, InvalidOid,
						  history_trigger_function(), InvalidOid, NULL, false, false,
						  TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

/* Readers of the table go on while its rows are copied. */
static void
start_history(const TableChange *change, bool yields)
{
	const Setup *self = (const Setup *) change;
	Relation table;
	Oid versions;
	bool is_new;

	if (yields)
		table_lock_against_ddl(change->relation, "start its history");
	if ((table = try_table_open(change->relation, ShareUpdateExclusiveLock)) == NULL)
		return;
	if (table_change_hash_columns(RelationGetDescr(table)) != self->columns_hash)
	{
		table_close(table, NoLock);
		return;
	}
	table_change_execute(
		psprintf("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", sql_relation_name(change->relation)),
		yields);
	versions = find_history(table);
	if ((is_new = !OidIsValid(versions)))
		versions = create_history(table);
	else
		history_follow_columns(table, versions, NIL, NIL);
	index_history(self, table, versions);
	catch_up(table, versions, is_new);
	if (history_trigger(table))
		drop_triggers(change, yields);
	table_close(table, NoLock);
	create_trigger(self, versions);
	create_trigger(self, InvalidOid);
}

TableChange *
history_plan_change(const Target *target)
{
	Setup *self = palloc0(sizeof(Setup));
	bool starts = target->options.keeps_history && target->key_count > 0;

	if (starts)
		history_check(target);
	else
		target_check_ownership(target);
	self->change = (TableChange){sizeof(Setup), target->relation, true, starts,
								 starts ? start_history : drop_triggers};
	self->pipeline = *target->pipeline;
	self->columns_hash = table_change_hash_columns(target->descriptor);
	for (; starts && self->key_count < target->key_count; self->key_count++)
	{
		const Column *column = &target->columns[target->key[self->key_count].column];

		self->key[self->key_count] = column->number;
		self->collations[self->key_count] = column->key_collation;
	}
	return &self->change;
}
