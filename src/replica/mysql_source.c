/*
 * mysql_source.c
 *	  Reading MySQL or MariaDB through mysql_fdw.
 *
 * That extension ends a scan in silence when a fetch fails or a value outgrows its buffer, which
 * would look like rows that are gone.  So MySQL also counts the rows of each read.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "replica/local_read.h"
#include "replica/mysql_source.h"
#include "util/text_list.h"
#include "write/target/table_change.h"

#define NOT_SYSTEM "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"

#define PLAIN "%1$s"
#define UTF8 "convert_from(%1$s, 'UTF8')"
#define NO_ZERO_DATE "CASE WHEN %1$s !~ '^(0000|....-00|.{8}00)' THEN %1$s END"

typedef struct MysqlType
{
	const char *names;	/* with a space on each side */
	const char *format; /* of the value's expression; NULL if mysql_fdw cannot read it exactly */
	Oid type;
	const char *type_sql;
	const char *unsigned_type_sql;
} MysqlType;

static const MysqlType mysql_types[] = {
	{" tinyint year ", PLAIN, INT2OID, "smallint"},
	{" smallint ", PLAIN, INT4OID, "smallint", "integer"},
	{" mediumint ", PLAIN, INT4OID, "integer"},
	{" int ", PLAIN, INT8OID, "integer", "bigint"},
	{" bigint ", PLAIN, NUMERICOID, "bigint", "numeric"},
	{" decimal ", PLAIN, NUMERICOID, "numeric"},
	{" double ", PLAIN, FLOAT8OID, "double precision"},
	{" float ", NULL, FLOAT4OID, "real"},
	{" char varchar tinytext enum set uuid inet4 inet6 ", PLAIN, TEXTOID, "text"},
	{" text mediumtext longtext ", UTF8, TEXTOID, "text"},
	{" json ", UTF8 "::jsonb", JSONBOID, "jsonb"},
	{" binary varbinary tinyblob blob mediumblob longblob ", PLAIN, BYTEAOID, "bytea"},
	{" date ", "(" NO_ZERO_DATE ")::date", DATEOID, "date"},
	{" datetime ", "(" NO_ZERO_DATE ")::timestamp", TIMESTAMPOID, "timestamp"},
	{" timestamp ", "((" NO_ZERO_DATE ") || 'Z')::timestamptz", TIMESTAMPTZOID, "timestamptz"},
	{" time ", "%1$s::interval", INTERVALOID, "interval"},
};

enum
{
	TABLE_SCHEMA,
	TABLE_NAME,
	TABLE_CREATED,
	COLUMN_NAME,
	COLUMN_NUMBER,
	COLUMN_TYPE_NAME,
	COLUMN_TYPE,
	COLUMN_KEY_POSITION,
	COLUMN_HAS_DEFAULT_FOR_NULL,
};

typedef struct CatalogReader
{
	MemoryContext context;
	List *tables;
} CatalogReader;

void
mysql_source_check(const char *server, List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "init_command") == 0 &&
			strstr(defGetString(option), "+00:00") &&
			strstr(defGetString(option), "lock_wait_timeout"))
			return;
	}
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("server \"%s\" must set time_zone and lock_wait_timeout", server),
		errdetail("Times are read as UTC, and the workers wait while a repair reads."),
		errhint(
			"ALTER SERVER %s OPTIONS (init_command $$SET time_zone = '+00:00', lock_wait_timeout = 2$$);",
			quote_identifier(server)));
}

/* Returns the name of a temporary foreign table, which lasts for the session. */
static char *
foreign_table(const char *server, const char *schema, const char *table, const char *columns)
{
	char *definition =
		psprintf("(%s) SERVER %s OPTIONS (dbname %s, table_name %s)", columns,
				 quote_identifier(server), quote_literal_cstr(schema), quote_literal_cstr(table));
	char *name =
		psprintf("kafka_sink_" UINT64_FORMAT,
				 hash_bytes_extended((unsigned char *) definition, (int) strlen(definition), 0));

	if (!OidIsValid(RelnameGetRelid(name)))
		table_change_execute(psprintf("CREATE FOREIGN TABLE pg_temp.%s %s", name, definition),
							 false);
	return psprintf("pg_temp.%s", name);
}

static int64
count_rows(const char *table, const char *condition)
{
	char *count = local_read_value(psprintf("SELECT count(*) FROM %s WHERE %s", table, condition));

	return count ? pg_strtoint64(count) : PG_INT64_MAX;
}

static const MysqlType *
find_type(const char *name)
{
	for (int i = 0; i < lengthof(mysql_types); i++)
	{
		if (strstr(mysql_types[i].names, psprintf(" %s ", name)))
			return &mysql_types[i];
	}
	return NULL;
}

static void
describe_bits(SourceColumn *column)
{
	int length = (int) strtol(column->source_type + strlen("bit("), NULL, 10);

	column->type.base = BITOID;
	column->defies_lookup = true;
	column->type_sql = length == 1 ? "boolean" : psprintf("bit(%d)", length);
	column->value_sql = psprintf("right(('x' || encode(%s, 'hex'))::varbit::text, %d)",
								 quote_identifier(column->name), length);
}

static SourceColumn *
make_column(const char *const *values)
{
	SourceColumn *column = palloc(sizeof(SourceColumn));
	const MysqlType *type = find_type(values[COLUMN_TYPE_NAME]);
	const char *key_position = values[COLUMN_KEY_POSITION];

	*column = (SourceColumn){.name = pstrdup(values[COLUMN_NAME]),
							 .number = pg_strtoint32(values[COLUMN_NUMBER]),
							 .source_type = pstrdup(values[COLUMN_TYPE]),
							 .key_position = key_position ? pg_strtoint32(key_position) : 0,
							 .is_replicated = true,
							 .has_default_for_null = values[COLUMN_HAS_DEFAULT_FOR_NULL][0] == 't'};
	if (strcmp(values[COLUMN_TYPE_NAME], "bit") == 0)
		describe_bits(column);
	if (type == NULL)
		return column;
	column->type.base = type->type;
	column->type_sql = type->unsigned_type_sql && strstr(column->source_type, "unsigned")
						   ? type->unsigned_type_sql
						   : type->type_sql;

	/* Without a schema, a decimal's bytes can only be read by its column's scale. */
	if (strcmp(values[COLUMN_TYPE_NAME], "decimal") == 0)
		column->type_sql = pnstrdup(column->source_type, strcspn(column->source_type, " "));
	column->defies_lookup = type->format && strcmp(type->format, PLAIN) != 0 &&
							type->type != DATEOID && type->type != TIMESTAMPOID;
	if (type->format)
		column->value_sql = psprintf(type->format, quote_identifier(column->name));
	return column;
}

static bool
is_named(const SourceTable *table, const char *schema, const char *name)
{
	return strcmp(table->name, name) == 0 && strcmp(table->schema, schema) == 0;
}

static uint32
hash_text(const char *text)
{
	return text ? hash_bytes((const unsigned char *) text, (int) strlen(text)) : 0;
}

static void
add_column(void *arg, const char *const *values)
{
	CatalogReader *reader = arg;
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	SourceTable *table = reader->tables ? llast(reader->tables) : NULL;

	if (table == NULL || !is_named(table, values[TABLE_SCHEMA], values[TABLE_NAME]))
	{
		table = palloc(sizeof(SourceTable));
		*table = (SourceTable){pstrdup(values[TABLE_SCHEMA]), pstrdup(values[TABLE_NAME]),
							   .storage = hash_text(values[TABLE_CREATED])};
		reader->tables = lappend(reader->tables, table);
	}
	table->columns = lappend(table->columns, make_column(values));

	/* MySQL shows no id of a table to a mere reader. */
	table->id = hash_combine(
		table->id, hash_combine(hash_text(values[COLUMN_NAME]), hash_text(values[COLUMN_TYPE])));
	MemoryContextSwitchTo(caller);
}

static SourceTable *
find_table(List *tables, const char *schema, const char *name)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		if (is_named(lfirst(cell), schema, name))
			return lfirst(cell);
	}
	return NULL;
}

/* InnoDB logs no row for what a foreign key does. */
static void
add_cascade(void *arg, const char *const *values)
{
	CatalogReader *reader = arg;
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	SourceTable *child = find_table(reader->tables, values[0], values[1]);
	SourceTable *parent = find_table(reader->tables, values[2], values[3]);

	if (child && parent)
		child->cascading_tables = lappend(child->cascading_tables, parent);
	MemoryContextSwitchTo(caller);
}

/* A query of its own, so that mysql_fdw does not hand a join to MySQL, which is slow at these. */
static char *
catalog_view(const char *server, const char *alias, const char *view, const char *schema_column,
			 const char *columns)
{
	return psprintf("%s AS MATERIALIZED (SELECT * FROM %s WHERE %s " NOT_SYSTEM ")", alias,
					foreign_table(server, "information_schema", view,
								  psprintf("%s text, table_name text, %s", schema_column, columns)),
					schema_column);
}

List *
mysql_source_tables(const char *server)
{
	CatalogReader reader = {CurrentMemoryContext};
	char *tables =
		catalog_view(server, "t", "TABLES", "table_schema", "table_type text, create_time text");
	char *columns =
		catalog_view(server, "c", "COLUMNS", "table_schema",
					 "column_name text, ordinal_position int, data_type text, column_type text, "
					 "is_nullable text, column_default text");
	char *keys = catalog_view(server, "k", "STATISTICS", "table_schema",
							  "column_name text, index_name text, seq_in_index int");
	char *references = catalog_view(server, "r", "REFERENTIAL_CONSTRAINTS", "constraint_schema",
									"unique_constraint_schema text, referenced_table_name text, "
									"update_rule text, delete_rule text");

	/* MariaDB spells out a default of NULL. */
	local_read(psprintf("WITH %s, %s, %s SELECT table_schema, table_name, create_time, column_name,"
						" ordinal_position, data_type, column_type, seq_in_index,"
						" is_nullable = 'YES' AND coalesce(column_default, 'NULL') <> 'NULL'"
						" FROM t JOIN c USING (table_schema, table_name)"
						" LEFT JOIN (SELECT * FROM k WHERE index_name = 'PRIMARY') p"
						" USING (table_schema, table_name, column_name)"
						" WHERE table_type = 'BASE TABLE' ORDER BY 1, 2, 5",
						tables, columns, keys),
			   add_column, &reader);
	local_read(psprintf("WITH %s SELECT constraint_schema, table_name, unique_constraint_schema,"
						" referenced_table_name FROM r"
						" WHERE update_rule || delete_rule ~ 'CASCADE|SET'",
						references),
			   add_cascade, &reader);
	return reader.tables;
}

/* mysql_fdw cuts text at 64 kB, and bytea at 16 MB.  It compares numbers as numbers. */
static const char *
foreign_type(const SourceColumn *column)
{
	switch (column->type.base)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
			return "numeric";
		case FLOAT8OID:
			return "float8";
		case BYTEAOID:
		case BITOID:
			return "bytea";
		default:
			return strncmp(column->value_sql, UTF8, strlen("convert_from(")) == 0 ? "bytea"
																				  : "text";
	}
}

static char *
foreign_table_for(const char *server, const SourceTable *table)
{
	StringInfo columns = makeStringInfo();
	ListCell *cell;

	foreach(cell, table->columns)
	{
		const SourceColumn *column = lfirst(cell);

		if (column->value_sql)
			text_list_append(
				columns, ", ",
				psprintf("%s %s", quote_identifier(column->name), foreign_type(column)));
	}
	return foreign_table(server, table->schema, table->name, columns->data);
}

bool
mysql_source_has_row(const char *server, const SourceTable *table, const char *condition)
{
	return local_read_value(psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1",
									 foreign_table_for(server, table), condition)) != NULL;
}

int64
mysql_source_read(const char *server, const SourceTable *table, const char *selected,
				  const char *condition, RowVisitor visit, void *arg)
{
	const char *name = foreign_table_for(server, table);
	int64 counted = count_rows(name, condition);
	int64 rows =
		local_read(psprintf("SELECT %s FROM %s WHERE %s", selected, name, condition), visit, arg);

	if (rows < counted && rows < count_rows(name, condition))
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("mysql_fdw returned fewer rows of %s than server \"%s\" counts",
					   quote_qualified_identifier(table->schema, table->name), server),
				errdetail("It stops at a value of over 16 MB, and when the connection breaks."));
	return rows;
}
