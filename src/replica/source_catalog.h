/*
 * source_catalog.h
 *	  The tables and columns of a source database, and reading those of PostgreSQL.
 */
#ifndef KAFKA_SINK_SOURCE_CATALOG_H
#define KAFKA_SINK_SOURCE_CATALOG_H

#include "nodes/pg_list.h"

#include "net/remote_session.h"

/*
 * The start of a query, which defines "tables", the user's own, and their "columns".  The type of a
 * column is what remains of it without domains and arrays.
 */
extern const char *const source_catalog_sql;

typedef struct ColumnType
{
	Oid base; /* of the items, in an array; in a source, valid only if it is built in */
	bool is_array;
} ColumnType;

/* What events have shown of a column.  Only one that is sent is compared and repaired. */
typedef enum Disclosure
{
	COLUMN_SENT,
	COLUMN_WITHHELD, /* left out, masked or truncated */
	COLUMN_AWAITED,	 /* no event has come since the replica got it */
} Disclosure;

typedef struct SourceColumn
{
	char *name;
	int number;			   /* a rename keeps it */
	const char *value_sql; /* NULL if the column cannot be read exactly */
	ColumnType type;
	const char *type_sql;	   /* for a replica's column */
	const char *source_type;   /* only to see it change */
	int key_position;		   /* from 1; 0 outside the primary key */
	bool is_replicated;		   /* the reader may see it, and events can have it */
	Disclosure disclosure;	   /* see withheld.h */
	bool has_default_for_null; /* it may be NULL, and has another default */
	bool defies_lookup;		   /* the source would misread the text of its value in a condition */
} SourceColumn;

typedef struct SourceTable
{
	char *schema;
	char *name;
	Oid id;		/* a rename keeps it */
	Oid parent; /* if it is a partition */
	bool has_heirs;
	List *columns;
	List *hidden_columns;	/* taken out of those by the verifier */
	uint64 storage;			/* changes with a TRUNCATE or a rewrite */
	List *cascading_tables; /* SourceTables whose changes reach this one without an event */
} SourceTable;

/* By name, but each partition somewhere after its parent. */
extern List *source_catalog_read(RemoteSession *session);

#endif
