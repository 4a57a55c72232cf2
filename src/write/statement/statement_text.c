/*
 * statement_text.c
 *	  The text of the statements that write rows.
 *
 * They run under the pipeline's search_path, so every name and operator of ours is qualified.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "util/text_list.h"
#include "write/statement/statement_text.h"
#include "write/target/update_expression.h"
#include "write/writer.h"

static const char *
input_column(int index)
{
	return psprintf("\"#rows\".\"#%d\"", index);
}

static const char *
stored_column(const Column *column)
{
	return psprintf("target.%s", quote_identifier(column->name));
}

static const char *
typed_null(const Column *column)
{
	return psprintf("NULL::%s", format_type_be_qualified(column->converter->type));
}

static bool
uses_updates(const Target *target, StatementShape shape)
{
	return target->has_updates && !shape.is_computed &&
		   (shape.kind == STATEMENT_UPDATE || shape.kind == STATEMENT_INSERT_UPDATED);
}

bool
statement_reads_message(const Target *target, StatementShape shape)
{
	return uses_updates(target, shape) && target->message_attributes != 0;
}

List *
statement_default_columns(const Target *target, StatementShape shape)
{
	List *columns = NIL;

	for (int i = 0; shape.kind == STATEMENT_INSERT_UPDATED && i < target->column_count; i++)
	{
		const UpdateExpression *update = target->columns[i].update;
		ListCell *cell;

		if (!update_expression_applies(update, shape.present))
			continue;
		foreach(cell, update->target_columns)
		{
			const Column *read = &target->columns[lfirst_int(cell)];

			if (read->default_value && !read->is_key)
				columns = list_append_unique_int(columns, lfirst_int(cell));
		}
	}
	return columns;
}

/* The rows, and the names that update expressions may use. */
static char *
from_clause(const Target *target, StatementShape shape, const Dialect *dialect)
{
	List *defaults = statement_default_columns(target, shape);
	StringInfo from = makeStringInfo();
	StringInfo excluded = makeStringInfo();
	StringInfo new_row = makeStringInfo();

	appendStringInfo(from, "%s AS \"#rows\"", dialect->rows ? dialect->rows : ROWS_RELATION);
	if (!uses_updates(target, shape))
		return from->data;
	for (int i = 0; i < target->column_count; i++)
	{
		const Column *column = &target->columns[i];
		const char *name = quote_identifier(column->name);
		const char *given = shape.present[i] ? input_column(i) : typed_null(column);
		const char *initial =
			list_member_int(defaults, i) ? psprintf("\"#default %d\"", i) : typed_null(column);

		text_list_append(excluded, ", ", psprintf("%s AS %s", given, name));
		text_list_append(new_row, ", ",
						 psprintf("%s AS %s", column->is_key ? given : initial, name));
	}
	appendStringInfo(from, ", LATERAL (SELECT %s) AS excluded", excluded->data);
	if (shape.kind == STATEMENT_INSERT_UPDATED)
		appendStringInfo(from, ", LATERAL (SELECT %s) AS target", new_row->data);
	if (statement_reads_message(target, shape))
		appendStringInfoString(from, ", LATERAL (SELECT (\"#message\").*) AS message");
	return from->data;
}

static char *
comparison(const char *left, Oid operator_id, const char *right, const Column *column)
{
	StringInfo sql = makeStringInfo();
	Oid type = column->type;
	Oid operand;

	/* A cast to anyarray would lose the elements' type, and a domain has no cast to anyenum. */
	op_input_types(operator_id, &operand, &operand);
	if (IsPolymorphicType(operand))
	{
		const char *base = format_type_extended(
			column->converter->type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);

		left = psprintf("%s::%s", left, base);
		right = psprintf("%s::%s", right, base);
		type = operand;
	}
	generate_operator_clause(sql, left, type, operator_id, right, type);
	return sql->data;
}

/* A key is unique in its index's collation, which need not be its column's. */
static const char *
collate_clause(const Target *target, const KeyPart *part)
{
	Oid collation = target->columns[part->column].key_collation;

	return part->needs_collate ? psprintf(" COLLATE %s", generate_collation_name(collation)) : "";
}

static const char *
location_condition(StatementShape shape)
{
	return shape.by_location ? " AND target.ctid OPERATOR(pg_catalog.=) \"#location\""
							   " AND target.tableoid OPERATOR(pg_catalog.=) \"#table\""
							 : "";
}

static char *
key_condition(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo sql = makeStringInfo();

	for (const KeyPart *part = target->key; part < target->key + target->key_count; part++)
	{
		const Column *column = &target->columns[part->column];
		const char *given;

		if (shape.sets_key || !shape.present[part->column])
			continue;
		given = psprintf("(%s%s)", input_column(part->column), collate_clause(target, part));
		appendStringInfo(sql, " AND %s",
						 comparison(stored_column(column), part->equality, given, column));
	}
	Assert(sql->len > 0 || shape.by_location);
	return psprintf("true%s%s%s", sql->data, location_condition(shape),
					dialect->bounds ? dialect->bounds : "");
}

static char *
stale_condition(const Target *target)
{
	const Column *version = &target->columns[target->version_column];

	return comparison(input_column(target->version_column),
					  lookup_type_cache(version->type, TYPECACHE_LT_OPR)->lt_opr,
					  stored_column(version), version);
}

/* Where the search takes no lock, the row may have got a newer version since. */
static char *
change_condition(const Target *target, StatementShape shape, const Dialect *dialect)
{
	if (!target->writer->is_delegated || !shape.checks_version)
		return key_condition(target, shape, dialect);
	return psprintf("%s AND (%s) IS NOT TRUE", key_condition(target, shape, dialect),
					stale_condition(target));
}

bool
statement_assigns(const Column *column, StatementShape shape, int index)
{
	if (column->is_key && shape.sets_key)
		return true;
	/* PostgreSQL lets an identity that is GENERATED ALWAYS be set only to a new number. */
	if (column->is_key || column->is_generated || column->identity == ATTRIBUTE_IDENTITY_ALWAYS)
		return false;
	if (shape.is_computed)
		return shape.present[index];
	if (shape.only_adds)
		return update_expression_applies(column->update, shape.present) &&
			   column->update->effect == UPDATE_ADDS;
	if (shape.present[index] || update_expression_applies(column->update, shape.present))
		return true;

	/* A reset spares what identifies the row, and counters that this message does not touch. */
	return shape.reset_missing && !column->in_primary_key && !column->identity &&
		   column->update == NULL;
}

bool
statement_assigns_any(const Target *target, StatementShape shape)
{
	for (int i = 0; i < target->column_count; i++)
	{
		if (statement_assigns(&target->columns[i], shape, i))
			return true;
	}
	return false;
}

static char *
assignments(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo sql = makeStringInfo();

	for (int i = 0; i < target->column_count; i++)
	{
		const Column *column = &target->columns[i];
		const char *name = quote_identifier(column->name);
		const char *value = "DEFAULT";

		if (!statement_assigns(column, shape, i))
			continue;
		if (!shape.is_computed && update_expression_applies(column->update, shape.present))
			value = column->update->sql;
		else if (shape.kind == STATEMENT_UPSERT && (shape.present[i] || dialect->values))
			value = psprintf("excluded.%s", name); /* a data node takes no now() here */
		else if (shape.present[i])
			value = input_column(i);
		text_list_append(sql, ", ", psprintf("%s = %s", name, value));
	}
	return sql->data;
}

static char *
insert_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	for (int i = 0; i < target->column_count; i++)
	{
		const Column *column = &target->columns[i];
		bool is_updated = shape.kind == STATEMENT_INSERT_UPDATED &&
						  update_expression_applies(column->update, shape.present);

		if (column->is_generated || !(shape.present[i] || is_updated))
			continue;
		text_list_append(names, ", ", quote_identifier(column->name));
		text_list_append(values, ", ", is_updated ? column->update->sql : input_column(i));
	}
	return psprintf("INSERT INTO %s %s OVERRIDING SYSTEM VALUE %s", target->name,
					names->len > 0 ? psprintf("(%s)", names->data) : "",
					dialect->values ? dialect->values
									: psprintf("SELECT %s FROM %s", values->data,
											   from_clause(target, shape, dialect)));
}

static char *
upsert_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo key = makeStringInfo();
	char *set = assignments(target, shape, dialect);

	for (int i = 0; i < target->key_count; i++)
		text_list_append(key, ", ",
						 psprintf("%s%s",
								  quote_identifier(target->columns[target->key[i].column].name),
								  collate_clause(target, &target->key[i])));
	return psprintf("%s ON CONFLICT (%s) DO %s%s", insert_text(target, shape, dialect), key->data,
					set[0] ? "UPDATE SET " : "NOTHING", set);
}

static inline bool
can_lock(const Target *target)
{
	return target->traits.is_table && !target->writer->is_delegated;
}

static char *
search_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	const char *is_stale = shape.checks_version ? stale_condition(target) : "false";
	const char *more = "";

	if (target->writer->has_chunks)
		more = ", target.tableoid";
	else if (shape.gives_locations)
		more = ", target.tableoid, target.ctid";
	if (target->version_column != NO_SUCH_COLUMN)
		more = psprintf("%s, %s", more, stored_column(&target->columns[target->version_column]));
	return psprintf("SELECT \"#index\", (%s) IS TRUE%s FROM %s, %s AS target WHERE %s%s", is_stale,
					more, from_clause(target, shape, dialect), target->name,
					key_condition(target, shape, dialect),
					can_lock(target) ? " FOR NO KEY UPDATE OF target" : "");
}

static char *
read_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo columns = makeStringInfo();

	for (int i = 0; i < target->column_count; i++)
		text_list_append(columns, ", ", stored_column(&target->columns[i]));
	return psprintf("SELECT %s, \"#index\"%s FROM %s, %s AS target WHERE %s%s", columns->data,
					can_lock(target) ? ", target.tableoid, target.ctid" : "",
					from_clause(target, shape, dialect), target->name,
					key_condition(target, shape, dialect),
					can_lock(target) ? " FOR NO KEY UPDATE OF target" : "");
}

/* Not IS NOT DISTINCT FROM, which can use no index and finds its operator by the search_path. */
static char *
same_value(const Column *column, int index)
{
	Oid equality = lookup_type_cache(column->converter->type, TYPECACHE_EQ_OPR)->eq_opr;
	const char *stored = stored_column(column);
	const char *given = input_column(index);

	return psprintf("(%s OR (%s IS NULL AND %s IS NULL))",
					OidIsValid(equality)
						? comparison(stored, equality, given, column)
						: psprintf("%s::pg_catalog.text OPERATOR(pg_catalog.=) %s::pg_catalog.text",
								   stored, given),
					stored, given);
}

static char *
find_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo condition = makeStringInfo();

	for (int i = 0; i < target->column_count; i++)
	{
		if (shape.present[i])
			appendStringInfo(condition, " AND %s", same_value(&target->columns[i], i));
	}
	return psprintf("SELECT target.tableoid, target.ctid FROM %s, %s AS target WHERE true%s%s"
					" LIMIT 1 FOR UPDATE OF target",
					from_clause(target, shape, dialect), target->name, condition->data,
					location_condition(shape));
}

static char *
delete_all_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	StringInfo condition = makeStringInfo();

	for (int i = 0; i < target->column_count; i++)
	{
		const Column *column = &target->columns[i];
		Oid equality = lookup_type_cache(column->converter->type, TYPECACHE_EQ_OPR)->eq_opr;

		if (!shape.present[i])
			continue;
		if (!OidIsValid(equality))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("key column \"%s\" is of a type that has no equality", column->name));
		appendStringInfo(condition, "%s%s", condition->len > 0 ? " AND " : "",
						 comparison(stored_column(column), equality, input_column(i), column));
	}
	return psprintf("DELETE FROM %s AS target USING %s WHERE %s", target->name,
					from_clause(target, shape, dialect), condition->data);
}

char *
statement_text(const Target *target, StatementShape shape, const Dialect *dialect)
{
	switch (shape.kind)
	{
		case STATEMENT_INSERT:
		case STATEMENT_INSERT_UPDATED:
			return psprintf("%s%s", insert_text(target, shape, dialect),
							dialect->returns_rows ? " RETURNING 1" : "");
		case STATEMENT_UPSERT:
			return upsert_text(target, shape, dialect);
		case STATEMENT_SEARCH:
			return search_text(target, shape, dialect);
		case STATEMENT_FIND:
			return find_text(target, shape, dialect);
		case STATEMENT_READ:
			return read_text(target, shape, dialect);
		case STATEMENT_UPDATE:
			return psprintf("UPDATE %s AS target SET %s FROM %s WHERE %s", target->name,
							assignments(target, shape, dialect),
							from_clause(target, shape, dialect),
							change_condition(target, shape, dialect));
		case STATEMENT_DELETE_ALL:
			return delete_all_text(target, shape, dialect);
		case STATEMENT_DELETE:
			return psprintf("DELETE FROM %s AS target USING %s WHERE %s", target->name,
							from_clause(target, shape, dialect),
							change_condition(target, shape, dialect));
		case STATEMENT_TRUNCATE:
			return psprintf("TRUNCATE %s", target->name);
		case STATEMENT_EMPTY:
			return psprintf("DELETE FROM %s", target->name);
	}
	pg_unreachable();
}
