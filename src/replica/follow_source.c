/*
 * follow_source.c
 *	  The DDL that makes a replica's table follow its source's.
 *
 * A repair comes after each change.  So what events have put under a new name can be dropped to
 * make way for a rename, and a wrong guess about a rename in MySQL costs no value.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/created_table.h"
#include "catalog/pipeline_lock.h"
#include "catalog/schema_change.h"
#include "catalog/seen_table.h"
#include "catalog/table_state.h"
#include "compat.h"
#include "document/number.h"
#include "replica/follow_source.h"
#include "replica/packed_row.h"
#include "replica/replica_columns.h"
#include "util/blame.h"
#include "util/sql_text.h"
#include "util/subtransaction.h"
#include "util/text_list.h"
#include "write/follow/column_definition.h"
#include "write/follow/new_table.h"
#include "write/target/table_change.h"
#include "write/target/table_lock.h"

#define PURPOSE "follow its source"

/* The default of the connector's "money.fraction.digits". */
#define MONEY_SCALE 2

typedef struct Following
{
	const pg_uuid_t *pipeline;
	Oid relation;
	bool can_repair;
	bool has_altered;
} Following;

Bytes
follow_source_pack_columns(const SourceTable *source)
{
	StringInfo packed = makeStringInfo();
	ListCell *cell;

	foreach(cell, source->columns)
	{
		const SourceColumn *column = lfirst(cell);

		packed_row_append(packed, column->name);
		packed_row_append(packed, psprintf("%d", column->number));
		packed_row_append(packed, column->source_type);
		packed_row_append(packed, column->type_sql);
		packed_row_append(packed, psprintf("%d", column->disclosure));
		packed_row_append(packed, psprintf("%d", column->key_position));
	}
	return (Bytes){packed->data, packed->len};
}

static List *
unpack_columns(Bytes packed)
{
	List *columns = NIL;

	while (packed.len > 0)
	{
		SourceColumn *column = palloc0(sizeof(SourceColumn));

		column->name = pstrdup(packed_row_take(&packed));
		column->number = pg_strtoint32(packed_row_take(&packed));
		column->source_type = packed_row_take(&packed);
		column->type_sql = packed_row_take(&packed);
		column->disclosure = pg_strtoint32(packed_row_take(&packed));
		column->key_position = pg_strtoint32(packed_row_take(&packed));
		columns = lappend(columns, column);
	}
	return columns;
}

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Absent unless Debezium may send the type as bytes without their scale. */
static Doc
scale_of(const char *type)
{
	const char *comma = strchr(type, ',');

	if (comma && (starts_with(type, "numeric(") || starts_with(type, "decimal(")))
		return number_from_int64(strtol(comma + 1, NULL, 10));
	if (starts_with(type, "money"))
		return number_from_int64(MONEY_SCALE);
	return starts_with(type, "bigint") && strstr(type, "unsigned") ? number_from_int64(0)
																   : DOCUMENT_ABSENT;
}

Doc
follow_source_scales(const SourceTable *source)
{
	Doc scales = document_object(NULL, 0);
	ListCell *cell;

	foreach(cell, source->columns)
	{
		const SourceColumn *column = lfirst(cell);
		Doc scale = scale_of(column->source_type);

		if (scale.kind != DOC_ABSENT)
			scales = document_set(scales, field_name_of(column->name), scale);
	}
	return scales;
}

static void
execute(const pg_uuid_t *pipeline, const char *statement)
{
	table_change_execute(statement, true);
	schema_change_add(pipeline, statement);
}

/* The source's word for a type becomes SQL only as the type that it names here. */
static char *
checked_type(const char *type_sql)
{
	Oid type;
	int32 modifier;

	typenameTypeIdAndMod(NULL, compat_parse_type_name(type_sql), &type, &modifier);
	return format_type_with_typemod(type, modifier);
}

static const char *
new_name(const SourceColumn *column)
{
	return column_name_of_field(field_name_of(column->name));
}

static RangeVar *
parse_name(const char *name)
{
	return makeRangeVarFromNameList(compat_parse_qualified_name(name));
}

static void
make_schema(const pg_uuid_t *pipeline, const char *table)
{
	const char *schema = parse_name(new_table_check(table))->schemaname;

	pipeline_lock(pipeline, LOCK_TABLES, ExclusiveLock);
	if (!OidIsValid(get_namespace_oid(schema, true)))
		execute(pipeline, psprintf("CREATE SCHEMA %s", quote_identifier(schema)));
}

static void
note_created(const pg_uuid_t *pipeline, const char *name, Oid relation)
{
	if (!created_table_includes(pipeline, relation))
		created_table_add(pipeline, name, relation);
}

Oid
follow_source_create(const pg_uuid_t *pipeline, const SourceTable *source, const char *name)
{
	const char *key[INDEX_MAX_KEYS + 1] = {0};
	StringInfo parts = makeStringInfo();
	Oid relation;
	ListCell *cell;

	make_schema(pipeline, name);
	relation = RangeVarGetRelid(parse_name(name), AccessShareLock, true);
	if (OidIsValid(relation))
		return relation;
	foreach(cell, source->columns)
	{
		const SourceColumn *column = lfirst(cell);

		if (column->type_sql)
			text_list_append(parts, ", ",
							 psprintf("%s %s", new_name(column), checked_type(column->type_sql)));
		if (column->key_position > 0 && column->key_position <= INDEX_MAX_KEYS)
			key[column->key_position - 1] = new_name(column);
	}
	for (int i = 0; key[i]; i++)
		appendStringInfo(parts, "%s%s%s", i > 0 ? ", " : ", PRIMARY KEY (", key[i],
						 key[i + 1] ? "" : ")");
	execute(pipeline, psprintf("CREATE TABLE %s (%s)", name, parts->data));
	relation = RangeVarGetRelid(parse_name(name), NoLock, false);
	note_created(pipeline, name, relation);
	return relation;
}

void
follow_source_rename(const pg_uuid_t *pipeline, Oid relation, const char *name)
{
	const RangeVar *parts = parse_name(name);
	bool was_created = created_table_includes(pipeline, relation);
	Oid namesake;

	/* An error if it has been dropped meanwhile. */
	relation_close(relation_open(relation, AccessShareLock), NoLock);

	make_schema(pipeline, name);
	namesake = RangeVarGetRelid(parts, AccessShareLock, true);

	/* The user has made the new table, or renamed this one. */
	if (OidIsValid(namesake) &&
		(namesake == relation || !created_table_includes(pipeline, namesake)))
		return;
	table_lock_exclusively(relation, PURPOSE);
	if (OidIsValid(namesake))
		execute(pipeline, psprintf("DROP TABLE %s", name));
	if (strcmp(get_rel_name(relation), parts->relname) != 0)
		execute(pipeline, psprintf("ALTER TABLE %s RENAME TO %s", sql_relation_name(relation),
								   quote_identifier(parts->relname)));
	if (get_rel_namespace(relation) != get_namespace_oid(parts->schemaname, false))
		execute(pipeline, psprintf("ALTER TABLE %s SET SCHEMA %s", sql_relation_name(relation),
								   quote_identifier(parts->schemaname)));
	if (was_created)
		note_created(pipeline, name, relation);
}

/* The replica's column that a field of this name goes to, or NULL. */
static Form_pg_attribute
find_attribute(Oid relation, const char *field)
{
	ReplicaColumns *columns = replica_columns_read(relation);

	return columns ? replica_columns_find(columns, field) : NULL;
}

static const char *
name_of(Form_pg_attribute attribute)
{
	return quote_identifier(NameStr(attribute->attname));
}

static const SourceColumn *
find_column(List *columns, const char *name)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (strcmp(((SourceColumn *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

static void
run_statement(void *statement)
{
	table_change_execute(statement, true);
}

/* Returns the error, unless it may pass by itself. */
static ErrorData *
try_alter(Following *self, const char *clause)
{
	char *statement = psprintf("ALTER TABLE %s %s", sql_relation_name(self->relation), clause);
	ErrorData *error;

	table_lock_exclusively(self->relation, PURPOSE);
	error = subtransaction_try(run_statement, statement, true);
	if (error && blame_of_error(error) >= BLAME_OUTAGE)
		ReThrowError(error);
	if (error == NULL)
		schema_change_add(self->pipeline, statement);
	self->has_altered |= error == NULL;
	return error;
}

static void
alter(Following *self, const char *clause)
{
	ErrorData *error = try_alter(self, clause);

	if (error)
		ReThrowError(error);
}

/* What a column that is gone is now called.  In MySQL, a number is only a position. */
static SourceColumn *
find_renamed(const Source *server, const SourceColumn *gone, List *earlier, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		SourceColumn *column = lfirst(cell);

		if (column->number == gone->number && find_column(earlier, column->name) == NULL &&
			(source_is_postgres(server) || strcmp(column->source_type, gone->source_type) == 0))
			return column;
	}
	return NULL;
}

static void
follow_gone_column(Following *self, SourceColumn *gone, const SourceColumn *renamed)
{
	Form_pg_attribute old = find_attribute(self->relation, gone->name);
	Form_pg_attribute namesake = renamed ? find_attribute(self->relation, renamed->name) : NULL;

	if (renamed)
		gone->name = renamed->name;
	if (old == NULL || (namesake && namesake->attnum == old->attnum))
		return;
	if (namesake && (!self->can_repair || renamed->disclosure != COLUMN_SENT))
		table_change_execute(psprintf("UPDATE %1$s SET %2$s = %3$s WHERE %3$s IS NOT NULL",
									  sql_relation_name(self->relation), name_of(old),
									  name_of(namesake)),
							 true);
	if (namesake)
		alter(self, psprintf("DROP COLUMN %s", name_of(namesake)));
	if (renamed)
		alter(self, psprintf("RENAME COLUMN %s TO %s", name_of(old), new_name(renamed)));

	/* A view may need it. */
	else if (try_alter(self, psprintf("DROP COLUMN %s", name_of(old))) && old->attnotnull)
		alter(self, psprintf("ALTER COLUMN %s DROP NOT NULL", name_of(old)));
}

static bool
has_type(Form_pg_attribute attribute, const char *type_sql)
{
	return strcmp(format_type_with_typemod(attribute->atttypid, attribute->atttypmod),
				  checked_type(type_sql)) == 0;
}

/*
 * PostgreSQL's own types are taken as they are.  MySQL's only replace the text or number that an
 * event without a schema has for a decimal or a time.
 */
static bool
is_better_type(const Source *server, const SourceColumn *column, Form_pg_attribute attribute)
{
	TYPCATEGORY category = TypeCategory(attribute->atttypid);

	if (!OidIsValid(column->type.base))
		return false;
	return source_is_postgres(server) ||
		   (category != TypeCategory(column->type.base) &&
			(category == TYPCATEGORY_STRING || category == TYPCATEGORY_NUMERIC));
}

/* Values that do not convert are left to the repair. */
static ErrorData *
try_retype(Following *self, Form_pg_attribute attribute, const char *type_sql)
{
	const char *name = name_of(attribute);
	char *type = checked_type(type_sql);
	char *clause = psprintf("ALTER COLUMN %s TYPE %s", name, type);
	ErrorData *error = try_alter(self, clause);

	if (error)
		error = try_alter(self, psprintf("%s USING %s::text::%s", clause, name, type));
	if (error == NULL || blame_of_error(error) != BLAME_DATA || !self->can_repair)
		return error;
	if ((error = try_alter(self, psprintf("%s USING NULL", clause))) == NULL)
		table_state_doubt(self->pipeline, self->relation,
						  "a column has lost its values to a new type");
	return error;
}

/* Events bring the names that a column had between two looks at the source. */
static void
drop_passing_columns(Following *self, const SourceTable *source)
{
	SeenTables *tables = seen_tables_create(self->pipeline);
	Bitmapset *passed = NULL;
	ListCell *cell;

	seen_tables_begin(tables);
	foreach(cell, seen_table_get(tables, sql_relation_name(self->relation))->fields)
	{
		const SeenField *field = lfirst(cell);
		Form_pg_attribute attribute =
			find_attribute(self->relation, field_name_cstring(field->name));

		if (attribute && field->gone_at != 0)
			passed = bms_add_member(passed, attribute->attnum);
	}
	foreach(cell, passed ? list_concat_copy(source->columns, source->hidden_columns) : NIL)
	{
		Form_pg_attribute attribute =
			find_attribute(self->relation, ((SourceColumn *) lfirst(cell))->name);

		if (attribute)
			passed = bms_del_member(passed, attribute->attnum);
	}
	for (int number = -1; (number = bms_next_member(passed, number)) >= 0;)
		try_alter(self,
				  psprintf("DROP COLUMN %s", quote_identifier(get_attname(
												 self->relation, (AttrNumber) number, false))));
}

bool
follow_source_columns(const pg_uuid_t *pipeline, const Source *server, const SourceTable *source,
					  Oid relation, Bytes earlier_packed)
{
	Following self = {pipeline, relation, .can_repair = true};
	List *earlier = unpack_columns(earlier_packed);
	bool is_ours = created_table_includes(pipeline, relation);
	ListCell *cell;

	foreach(cell, source->columns)
	{
		const SourceColumn *column = lfirst(cell);

		self.can_repair &= column->value_sql != NULL || column->disclosure != COLUMN_SENT;
	}
	foreach(cell, earlier)
	{
		SourceColumn *column = lfirst(cell);

		if (!find_column(source->columns, column->name) &&
			!find_column(source->hidden_columns, column->name))
			follow_gone_column(&self, column,
							   find_renamed(server, column, earlier, source->columns));
	}
	foreach(cell, source->columns)
	{
		const SourceColumn *column = lfirst(cell);
		const SourceColumn *before = find_column(earlier, column->name);
		Form_pg_attribute attribute = find_attribute(relation, column->name);
		bool is_new = earlier != NIL && before == NULL && attribute == NULL;
		ErrorData *error = NULL;

		if (column->type_sql == NULL || (column->disclosure != COLUMN_SENT && !is_new) ||
			(attribute && has_type(attribute, column->type_sql)))
			continue;
		if (before && before->disclosure != COLUMN_SENT)
			before = NULL;
		if (attribute == NULL)
			alter(&self,
				  psprintf("ADD COLUMN %s %s", new_name(column), checked_type(column->type_sql)));

		/* A type that the user chose stays. */
		else if (before && strcmp(before->source_type, column->source_type) != 0 &&
				 (is_ours || (before->type_sql && has_type(attribute, before->type_sql))))
			error = try_retype(&self, attribute, column->type_sql);

		/* Events have given it a type that holds its values, so a failure does no harm. */
		else if (before == NULL && is_ours && is_better_type(server, column, attribute))
			try_retype(&self, attribute, column->type_sql);
		if (error)
			ReThrowError(error);
	}
	drop_passing_columns(&self, source);
	return self.has_altered;
}
