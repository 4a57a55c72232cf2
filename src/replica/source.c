/*
 * source.c
 *	  The database that a replica follows.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/builtins.h"

#include "catalog/server.h"
#include "replica/mysql_source.h"
#include "replica/source.h"

#define MYSQL_WRAPPER "mysql_fdw"

static bool
is_mysql(const char *name)
{
	const ForeignServer *server = GetForeignServerByName(name, true);

	return server && strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, MYSQL_WRAPPER) == 0;
}

Source *
source_prepare(const char *server)
{
	Source *source = palloc0(sizeof(Source));

	source->name = server;
	if (is_mysql(server))
		mysql_source_check(server, server_options(server, MYSQL_WRAPPER));
	else
		source->server = remote_server_open(server);
	return source;
}

void
source_connect(Source *source)
{
	if (source_is_postgres(source))
		source->session = remote_session_begin(source->server);
}

void
source_close(Source *source)
{
	if (source->session)
		remote_session_end(source->session);
}

List *
source_tables(Source *source)
{
	return source_is_postgres(source) ? source_catalog_read(source->session)
									  : mysql_source_tables(source->name);
}

static void
ignore_row(void *arg, const char *const *values)
{
}

bool
source_has_row(Source *source, const SourceTable *table, const char *condition)
{
	if (!source_is_postgres(source))
		return mysql_source_has_row(source->name, table, condition);
	return source_select(source, table, "", 0, psprintf("%s LIMIT 1", condition), ignore_row,
						 NULL) > 0;
}

bool
source_is_empty(Source *source, const SourceTable *table)
{
	return !source_has_row(source, table, "true");
}

bool
source_has_values(Source *source, const SourceTable *table, const SourceColumn *column)
{
	return source_has_row(
		source, table,
		column->value_sql ? psprintf("%s IS NOT NULL", quote_identifier(column->name)) : "true");
}

int64
source_select(Source *source, const SourceTable *table, const char *selected, int column_count,
			  const char *condition, RowVisitor visit, void *arg)
{
	if (!source_is_postgres(source))
		return mysql_source_read(source->name, table, selected, condition, visit, arg);

	/* A table that inherits has its own topic, and is read by itself. */
	return remote_session_read(
		source->session,
		psprintf("SELECT %s FROM %s%s WHERE %s", selected, table->has_heirs ? "ONLY " : "",
				 quote_qualified_identifier(table->schema, table->name), condition),
		column_count, visit, arg);
}
