/*
 * new_table.c
 *	  Creating the table that a message is for, and its schema.
 *
 * Nobody else sees a new table before the commit, so its lock is in nobody's way.  It is created in
 * the batch, and comes and goes with its first message.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "catalog/created_table.h"
#include "catalog/pipeline_lock.h"
#include "catalog/schema_change.h"
#include "compat.h"
#include "convert/field_match.h"
#include "document/provenance.h"
#include "util/blame.h"
#include "util/text_list.h"
#include "write/bind/struct_key.h"
#include "write/follow/column_definition.h"
#include "write/follow/document_table.h"
#include "write/follow/guess.h"
#include "write/follow/new_table.h"
#include "write/target/column_type.h"
#include "write/target/table_change.h"
#include "write/target/traits.h"

/* The column for a key that is a single value, and so has no name. */
#define KEY_COLUMN "kafka_key"

/* PostgreSQL would cut a long name short, so that two could become one. */
static void
check_lengths(const char *name)
{
	List *parts;
	ListCell *cell;

	SplitGUCList(pstrdup(name), '.', &parts);
	foreach(cell, parts)
	{
		if (strlen(lfirst(cell)) >= NAMEDATALEN || *(char *) lfirst(cell) == '\0')
			ereport(
				ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("\"%s\" cannot be the name of a table or a schema", (char *) lfirst(cell)),
				errdetail("A name has 1 to %d bytes.", NAMEDATALEN - 1));
	}
}

static RangeVar *
parse_name(const char *name)
{
	RangeVar *parts = makeRangeVarFromNameList(compat_parse_qualified_name(name));

	check_lengths(name);
	if (parts->schemaname == NULL)
		parts->schemaname = get_namespace_name(RangeVarGetCreationNamespace(parts));
	target_check_schema(parts->schemaname, parts->relname);
	return parts;
}

static void
check_rights(const RangeVar *parts)
{
	Oid schema = get_namespace_oid(parts->schemaname, true);
	bool has_schema = OidIsValid(schema);

	if ((has_schema ? compat_schema_aclcheck(schema, GetUserId(), ACL_CREATE)
					: compat_database_create_aclcheck(MyDatabaseId, GetUserId())) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to create table %s",
					   quote_qualified_identifier(parts->schemaname, parts->relname)),
				errhint("GRANT CREATE ON %s %s TO %s;", has_schema ? "SCHEMA" : "DATABASE",
						quote_identifier(has_schema ? parts->schemaname
													: get_database_name(MyDatabaseId)),
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
}

char *
new_table_check(const char *name)
{
	RangeVar *parts = parse_name(name);

	check_rights(parts);
	return quote_qualified_identifier(parts->schemaname, parts->relname);
}

bool
new_table_is_needed(const TableOptions *options, const Message *message)
{
	if (message->op == OP_DELETE || message->op == OP_TRUNCATE ||
		change_is_deletion(message->change))
		return false;
	return !message_is_tombstone(message) || message->op != OP_DEFAULT ||
		   options->tombstones == TOMBSTONES_ERROR;
}

/* The field that a column of this name would get, or NULL. */
static const Field *
field_for(Doc object, const char *column)
{
	int position = NO_FIELD;

	if (object.kind == DOC_OBJECT)
		field_matcher_match(field_matcher_create(&column, 1), object, &position);
	return position == NO_FIELD ? NULL : &object.fields[position];
}

static List *
key_names(const TableOptions *options, Message *message)
{
	List *names = NIL;
	Doc key;

	if (options->key_columns != NIL)
		return options->key_columns;

	/* In a stream of nothing but inserts, a key may repeat. */
	if (change_is_child(message->change))
		return NIL;
	if ((message->op == OP_DEFAULT ? options->mode : message->op) == OP_INSERT &&
		(options->mode != OP_INSERT || options->tombstones != TOMBSTONES_DELETE))
		return NIL;
	if (message->change.has_unnamed_key)
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("cannot create a table from a change event that does not name its key"),
			errhint(
				"Create the table yourself, or give it \"key_columns\" in the option \"tables\"."));
	key = message_key(message);
	if (key.kind == DOC_STRING && struct_key_is_text_of_one(key))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("key is the text of a Struct, which does not tell its columns apart"),
				errhint("Give the connector a \"key.converter\" for JSON or Avro."));
	if (key.kind != DOC_OBJECT)
		return document_is_nothing(key) ? NIL : list_make1(KEY_COLUMN);
	for (int i = 0; i < Min(key.len, INDEX_MAX_KEYS + 1); i++)
		names = lappend(names, field_name_cstring(key.fields[i].name));
	return names;
}

/* Adds the field to the row, if only the key has it.  Returns its name there. */
static FieldName
add_key_field(Doc *row, Message *message, const char *name, bool is_whole_key)
{
	const Field *field = field_for(*row, name);
	Doc value;

	if (field)
		return field->name;
	value = message_key(message);
	if (value.kind == DOC_OBJECT || !is_whole_key)
		value = (field = field_for(value, name)) ? field->value : DOCUMENT_ABSENT;
	if (document_is_nothing(value))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("key column \"%s\" is in neither the value nor the key", name));
	*row = document_merge(document_wrap(field_name_of(name), value), *row);
	return field_name_of(name);
}

static NewColumn
column_in_new_table(const Field *field, List *key_fields, const Field *version)
{
	ListCell *cell;

	if (field == version)
		return new_version_column_for(*field);
	foreach(cell, key_fields)
	{
		if (field_name_equal(field_name_of(lfirst(cell)), field->name))
			return new_key_column_for(*field);
	}
	return new_column_for(*field);
}

static Doc
parent_key(Message *child)
{
	return message_key(child).kind == DOC_OBJECT ? child->key : document_object(NULL, 0);
}

/* Each parent's message deletes its children by these columns. */
static char *
parent_index_text(const char *table, Doc key)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE INDEX ON %s ", table);
	for (int i = 0; i < key.len; i++)
		appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "(",
						 column_name_of_field(key.fields[i].name));
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

static char *
creation_text(const char *table, const TableOptions *options, Message *message, StringInfo marks)
{
	Doc row = fields_that_show_types(message_object(message));
	List *key = key_names(options, message);
	List *key_fields = NIL;
	const Field *version;
	StringInfoData key_list;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&key_list);
	foreach(cell, key)
	{
		FieldName name = add_key_field(&row, message, lfirst(cell), list_length(key) == 1);

		key_fields = lappend(key_fields, field_name_cstring(name));
		text_list_append(&key_list, ", ", column_name_of_field(name));
	}
	/* These hold the parent's key, and get its types. */
	for (int i = 0; change_is_child(message->change) && i < parent_key(message).len; i++)
		key_fields = lappend(key_fields, field_name_cstring(parent_key(message).fields[i].name));
	if (options->collect_into)
		row = document_set(row, field_name_of(options->collect_into), document_object(NULL, 0));
	if (row.len == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("cannot create %s from a message in which no field has a value", table));
	new_columns_check_count(table, row.len,
							message_provenance(message) ? options->max_replica_columns
														: options->max_columns,
							row.fields[row.len - 1].name);

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE TABLE %s (", table);
	version = options->version_column ? field_for(row, options->version_column) : NULL;
	for (int i = 0; i < row.len; i++)
	{
		NewColumn column = column_in_new_table(&row.fields[i], key_fields, version);

		appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "", column_definition(column));
		guess_append_mark(marks, table, column.name, column.type, column.value);
	}
	if (key != NIL)
		appendStringInfo(&sql, ", PRIMARY KEY (%s)", key_list.data);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

static void
check_room(const pg_uuid_t *pipeline, const char *table, int max_tables)
{
	int count = created_table_count(pipeline, table, true).in_all;

	if (count >= max_tables)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("table %s does not exist, and a new one would be past max_tables", table),
				errdetail("The pipeline has created %d tables.", count),
				errhint("Raise the option \"max_tables\", or drop tables that are not needed."));
}

static void
refuse_without_schema(const char *table)
{
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("cannot create %s from a Debezium event that has no schema", table),
		errdetail("Without it, a decimal looks like text, and a date like a number."),
		errhint(
			"Give the connector \"value.converter.schemas.enable=true\" or a Schema Registry, and take a new snapshot. Or create the table yourself."),
		error_quotes_no_value(table));
}

List *
new_table_create(const pg_uuid_t *pipeline, const char *name, const TableOptions *options,
				 Message *message)
{
	RangeVar *parts = parse_name(name);
	char *table = quote_qualified_identifier(parts->schemaname, parts->relname);
	StringInfo marks = makeStringInfo();
	List *statements;
	ListCell *cell;

	if (message->change.lacks_schema)
		refuse_without_schema(table);
	if (message_provenance(message))
		message = document_table_fold(NULL, options, message);
	statements = list_make1(creation_text(table, options, message, marks));
	if (change_is_child(message->change) && parent_key(message).len > 0)
		statements = lappend(statements, parent_index_text(table, message->key));
	pipeline_lock(pipeline, LOCK_TABLES, ExclusiveLock);
	AcceptInvalidationMessages();
	if (OidIsValid(RangeVarGetRelid(parts, NoLock, true)))
		return NIL;
	check_rights(parts);
	check_room(pipeline, table,
			   message_provenance(message) ? options->max_replica_tables : options->max_tables);
	if (!OidIsValid(get_namespace_oid(parts->schemaname, true)))
		statements =
			lcons(psprintf("CREATE SCHEMA %s", quote_identifier(parts->schemaname)), statements);
	foreach(cell, statements)
	{
		table_change_execute(lfirst(cell), false);
		schema_change_add(pipeline, lfirst(cell));
	}
	table_change_execute(marks->data, false);
	created_table_add(pipeline, table, RangeVarGetRelid(parts, NoLock, false));
	return statements;
}
