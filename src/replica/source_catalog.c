/*
 * source_catalog.c
 *	  The tables and columns of a PostgreSQL source.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/builtins.h"

#include "replica/source_catalog.h"
#include "util/utf8.h"
#include "common/hashfn.h"

const char *const source_catalog_sql =
	"WITH RECURSIVE tables AS ("
	"  SELECT c.oid, c.oid::regclass::text AS name, nspname, relname, relkind, relispartition,"
	"    relfilenode, relhassubclass, relpersistence, relreplident, k.conkey, k.conindid, k.condeferrable"
	"  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
	"    LEFT JOIN pg_constraint k ON conrelid = c.oid AND contype = 'p'"
	"  WHERE relkind IN ('r', 'p') AND nspname !~ '^pg_' AND nspname <> 'information_schema'"
	"    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"
	"      AND objid = c.oid AND deptype = 'e')),"
	"layers AS ("
	"  SELECT attrelid, attnum, atttypid AS type, atttypmod AS typmod, attndims::int AS dimensions,"
	"    false AS is_array, false AS has_domain_items"
	"  FROM tables t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped"
	"  UNION ALL"
	"  SELECT attrelid, attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,"
	"    greatest(typmod, typtypmod), greatest(dimensions, typndims), is_array OR typtype <> 'd',"
	"    has_domain_items OR is_array AND typtype = 'd'"
	"  FROM layers JOIN pg_type y ON y.oid = type"
	"  WHERE typtype = 'd' OR typinput = 'array_in'::regproc),"
	"columns AS ("
	"  SELECT l.*, attname, attstorage, attnotnull, atthasdef, typname, typtype,"
	"    to_jsonb(a) ->> 'attgenerated' <> '' AS is_generated"
	"  FROM layers l JOIN pg_attribute a USING (attrelid, attnum) JOIN pg_type y ON y.oid = type"
	"  WHERE typtype <> 'd' AND typinput <> 'array_in'::regproc)";

#define COLUMNS_SQL                                                                                \
	", places AS ("                                                                                \
	"  SELECT oid, 0::oid AS parent, 0 AS depth FROM tables WHERE NOT relispartition"              \
	"  UNION ALL"                                                                                  \
	"  SELECT inhrelid, inhparent, depth + 1 FROM places JOIN pg_inherits ON inhparent = oid"      \
	"    JOIN tables t ON t.oid = inhrelid AND relispartition)"                                    \
	"SELECT oid, parent, nspname, relname, relkind = 'r' AND relhassubclass,"                      \
	"  relfilenode, attname, attnum, type, is_array, format_type(type, typmod),"                   \
	"  array_position(conkey, attnum), is_generated IS NOT TRUE"                                   \
	"    AND has_column_privilege(oid, attnum, 'SELECT'), atthasdef AND NOT attnotnull "           \
	"FROM tables JOIN places USING (oid) LEFT JOIN columns ON attrelid = oid "                     \
	"ORDER BY depth, nspname, relname, attnum"

enum
{
	TABLE_ID,
	TABLE_PARENT,
	TABLE_SCHEMA,
	TABLE_NAME,
	TABLE_HAS_HEIRS,
	TABLE_FILE,
	COLUMN_NAME,
	COLUMN_NUMBER,
	COLUMN_TYPE,
	COLUMN_IS_ARRAY,
	COLUMN_TYPE_SQL,
	COLUMN_KEY_POSITION,
	COLUMN_IS_REPLICATED,
	COLUMN_HAS_DEFAULT_FOR_NULL,
	VALUE_COUNT,
};

typedef struct CatalogReader
{
	MemoryContext context;
	List *tables;
} CatalogReader;

static char *
name_of(const char *value)
{
	return value ? utf8_sanitize(value, (int) strlen(value)) : "";
}

static Oid
oid_of(const char *value)
{
	return value ? atooid(value) : InvalidOid;
}

static bool
is_true(const char *value)
{
	return value && value[0] == 't';
}

/* A partitioned table is stored in its partitions. */
static void
note_file(List *tables, SourceTable *table, Oid file)
{
	Oid parent = table->parent;

	table->storage = file;
	for (int i = list_length(tables) - 1; OidIsValid(parent) && i >= 0; i--)
	{
		SourceTable *other = list_nth(tables, i);

		if (other->id == parent)
		{
			other->storage = hash_combine64(other->storage, file);
			parent = other->parent;
		}
	}
}

static SourceColumn *
make_column(const char *const *values)
{
	SourceColumn *column = palloc(sizeof(SourceColumn));
	Oid type = oid_of(values[COLUMN_TYPE]);
	bool is_array = is_true(values[COLUMN_IS_ARRAY]);
	char *name = name_of(values[COLUMN_NAME]);
	char *source_type = psprintf("%s%s", name_of(values[COLUMN_TYPE_SQL]), is_array ? "[]" : "");

	*column = (SourceColumn){.name = name,
							 .number = (int) oid_of(values[COLUMN_NUMBER]),
							 .value_sql = quote_identifier(name),
							 .type = {type < FirstGenbkiObjectId ? type : InvalidOid, is_array},
							 .source_type = source_type,
							 .key_position = (int) oid_of(values[COLUMN_KEY_POSITION]),
							 .is_replicated = is_true(values[COLUMN_IS_REPLICATED]),
							 .has_default_for_null = is_true(values[COLUMN_HAS_DEFAULT_FOR_NULL])};
	if (OidIsValid(column->type.base))
		column->type_sql = source_type;
	else
		column->type_sql = is_array ? "text[]" : "text";
	return column;
}

static void
add_column(void *arg, const char *const *values)
{
	CatalogReader *reader = arg;
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	SourceTable *table = reader->tables ? llast(reader->tables) : NULL;

	if (table == NULL || table->id != oid_of(values[TABLE_ID]))
	{
		table = palloc(sizeof(SourceTable));
		*table = (SourceTable){name_of(values[TABLE_SCHEMA]), name_of(values[TABLE_NAME]),
							   oid_of(values[TABLE_ID]), oid_of(values[TABLE_PARENT]),
							   is_true(values[TABLE_HAS_HEIRS])};
		note_file(reader->tables, table, oid_of(values[TABLE_FILE]));
		reader->tables = lappend(reader->tables, table);
	}
	if (values[COLUMN_NAME])
		table->columns = lappend(table->columns, make_column(values));
	MemoryContextSwitchTo(caller);
}

List *
source_catalog_read(RemoteSession *session)
{
	CatalogReader reader = {CurrentMemoryContext};

	remote_session_read(session, psprintf("%s%s", source_catalog_sql, COLUMNS_SQL), VALUE_COUNT,
						add_column, &reader);
	return reader.tables;
}
