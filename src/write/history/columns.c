/*
 * columns.c
 *	  Giving a history the columns of its table.
 *
 * No old value is ever lost.  A dropped column stays.  One that cannot take its new type, or whose
 * name is needed for another, is set aside under a name with a number.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "util/sql_text.h"
#include "util/subtransaction.h"
#include "util/text_list.h"
#include "write/history/columns.h"
#include "write/target/table_change.h"

typedef struct Conversion
{
	Form_pg_attribute column; /* of the table */
	Oid versions;
	const char *forth; /* NULL if the type stays */
	const char *back;  /* NULL if nothing can be lost */
	bool is_unfit;
} Conversion;

/* Without a modifier or a domain's checks, it takes all that the column ever held. */
static char *
type_text(Oid type)
{
	return format_type_extended(getBaseType(type), -1,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static char *
collated_type_text(Form_pg_attribute column)
{
	if (column->attcollation == get_typcollation(getBaseType(column->atttypid)))
		return type_text(column->atttypid);
	return psprintf("%s COLLATE %s", type_text(column->atttypid),
					generate_collation_name(column->attcollation));
}

const char *
history_name_of(Form_pg_attribute column)
{
	return quote_identifier(history_column_name(column->attrelid, NameStr(column->attname)));
}

const char *
history_column_definition(Form_pg_attribute column)
{
	return psprintf("%s %s", history_name_of(column), collated_type_text(column));
}

const char *
history_value_of(Form_pg_attribute column)
{
	return psprintf("t.%s::%s", quote_identifier(NameStr(column->attname)),
					type_text(column->atttypid));
}

static char *
equality_text(Oid type)
{
	Oid equality = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr;
	Oid schema =
		GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace, ObjectIdGetDatum(equality));

	return psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(schema)),
					get_opname(equality));
}

char *
history_same_key(const History *history)
{
	StringInfo sql = makeStringInfo();

	for (int i = 0; i < history->key_count; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(history->table), history_key_origin(history, i));
		Oid collation = history->index->rd_indcollation[i];

		appendStringInfo(sql, "%sh.%s %s %s", i > 0 ? " AND " : "", history_name_of(column),
						 equality_text(column->atttypid), history_value_of(column));
		if (OidIsValid(collation))
			appendStringInfo(sql, " COLLATE %s", generate_collation_name(collation));
	}
	return sql->data;
}

void
history_alter(Oid versions, const char *action)
{
	table_change_execute(psprintf("ALTER TABLE %s %s", sql_relation_name(versions), action), false);
}

static void
rename_column(Oid versions, const char *old, const char *new)
{
	history_alter(versions,
				  psprintf("RENAME %s TO %s", quote_identifier(old), quote_identifier(new)));
}

static void
set_aside(Oid table, Oid versions, const char *name)
{
	for (int number = 1; get_attnum(versions, name) != InvalidAttrNumber; number++)
	{
		char *aside = makeObjectName(name, NULL, psprintf("%d", number));

		if (get_attnum(versions, aside) == InvalidAttrNumber &&
			get_attnum(table, aside) == InvalidAttrNumber)
			rename_column(versions, name, aside);
	}
}

void
history_rename_column(Oid table, Oid versions, const char *old, const char *new)
{
	old = history_column_name(table, old);
	new = history_column_name(table, new);
	if (get_attnum(versions, old) == InvalidAttrNumber || strcmp(old, new) == 0)
		return;
	set_aside(table, versions, new);
	rename_column(versions, old, new);
}

static bool
finds_any(const char *query)
{
	bool is_found;

	SPI_connect();
	SPI_execute(query, false, 1);
	is_found = SPI_processed > 0;
	SPI_finish();
	return is_found;
}

static char *
as_bytes(const char *value)
{
	return psprintf("(%s)::pg_catalog.text COLLATE pg_catalog.\"C\"", value);
}

/* It fits if old values can be had back, and current ones become what the table has. */
static void
convert(void *arg)
{
	Conversion *self = arg;
	const char *versions = sql_relation_name(self->versions);
	const char *name = history_name_of(self->column);

	self->is_unfit =
		(self->back && finds_any(psprintf("SELECT FROM %s WHERE %s OPERATOR(pg_catalog.<>) %s",
										  versions, as_bytes(self->back), as_bytes(name)))) ||
		finds_any(psprintf("SELECT %s FROM %s WHERE " HISTORY_TO " IS NULL"
						   " EXCEPT ALL SELECT %s FROM %s AS t",
						   as_bytes(self->forth ? self->forth : name), versions,
						   as_bytes(history_value_of(self->column)),
						   sql_relation_name(self->column->attrelid)));
	if (!self->is_unfit && self->forth)
		history_alter(self->versions, psprintf("ALTER %s TYPE %s USING %s", name,
											   collated_type_text(self->column), self->forth));
}

static bool
try_conversion(Conversion conversion)
{
	ErrorData *error = subtransaction_try(convert, &conversion, true);

	if (error && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	return error == NULL && !conversion.is_unfit;
}

static bool
follow_type(Form_pg_attribute column, Oid versions, Oid old, bool is_computed)
{
	const char *name = history_name_of(column);
	Oid new = getBaseType(column->atttypid);
	char *cast = psprintf("%s::pg_catalog.text::%s", name, type_text(new));

	if (old == new)
		return !is_computed || try_conversion((Conversion){column, versions});
	return try_conversion(
			   (Conversion){column, versions, cast,
							psprintf("%s::pg_catalog.text::%s", cast, type_text(old))}) ||
		   (new == JSONBOID &&try_conversion(
					   (Conversion){column, versions, psprintf("pg_catalog.to_jsonb(%s)", name)}));
}

/* Without the key it is left to history/setup.c, which compares all current versions. */
static void
fill_current_versions(Relation table, Oid versions, const char *assignments)
{
	History *history = history_open(table, versions, RowExclusiveLock);
	char *same_key = history->index ? history_same_key(history) : NULL;

	history_close(history);
	if (same_key)
		table_change_execute(psprintf("UPDATE %s AS h SET %s FROM %s AS t WHERE h." HISTORY_TO
									  " IS NULL AND %s",
									  sql_relation_name(versions), assignments,
									  sql_relation_name(RelationGetRelid(table)), same_key),
							 false);
}

void
history_follow_columns(Relation table, Oid versions, List *added, List *computed)
{
	TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(table));
	StringInfo assignments = makeStringInfo();

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, i);
		String *own_name = makeString(NameStr(column->attname));
		const char *name = history_column_name(column->attrelid, strVal(own_name));
		AttrNumber number = get_attnum(versions, name);
		bool is_new = list_member(added, own_name);

		if (!history_keeps(column) || (number != InvalidAttrNumber && !is_new &&
									   follow_type(column, versions, get_atttype(versions, number),
												   list_member(computed, own_name))))
			continue;
		set_aside(column->attrelid, versions, name);
		history_alter(versions, psprintf("ADD %s", history_column_definition(column)));
		if (!is_new || column->atthasdef || column->atthasmissing || column->attidentity ||
			get_typdefault(column->atttypid))
			text_list_append(
				assignments, ", ",
				psprintf("%s = %s", history_name_of(column), history_value_of(column)));
	}
	if (assignments->len > 0)
		fill_current_versions(table, versions, assignments->data);
}
