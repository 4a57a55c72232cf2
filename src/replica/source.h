/*
 * source.h
 *	  The database that a replica follows, behind a foreign server.  It is only read.
 */
#ifndef KAFKA_SINK_SOURCE_H
#define KAFKA_SINK_SOURCE_H

#include "replica/source_catalog.h"

typedef struct Source
{
	const char *name;
	const RemoteServer *server; /* NULL for MySQL, which is read through temporary foreign tables */
	RemoteSession *session;
} Source;

/* An error unless the current user may use the server as a source.  It takes that user's mapping.
 */
extern Source *source_prepare(const char *server);

/* The connection ends with the current memory context at the latest. */
extern void source_connect(Source *source);
extern void source_close(Source *source);

static inline bool
source_is_postgres(const Source *source)
{
	return source->server != NULL;
}

extern List *source_tables(Source *source);

extern bool source_has_row(Source *source, const SourceTable *table, const char *condition);
extern bool source_is_empty(Source *source, const SourceTable *table);

/* Other than NULL.  A column that cannot be read counts as having one in each row. */
extern bool source_has_values(Source *source, const SourceTable *table, const SourceColumn *column);

/* Selects so many expressions.  Returns the count of rows. */
extern int64 source_select(Source *source, const SourceTable *table, const char *selected,
						   int column_count, const char *condition, RowVisitor visit, void *arg);

#endif
