/*
 * store.h
 *	  Reading and writing the extension's own tables, below privileges and row security.
 *
 * No role may write them through SQL: any grant that a worker could use, a trigger on its target
 * could use too.  Callers must have checked the user's right to the pipeline.
 */
#ifndef KAFKA_SINK_STORE_H
#define KAFKA_SINK_STORE_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "utils/uuid.h"

#define STORE_MAX_COLUMNS 19

/* The columns are those of the current row, or of the row to insert. */
typedef struct Store
{
	Relation relation;
	bool fires_triggers;
	Snapshot snapshot;
	SysScanDesc scan;
	struct ResultRelInfo *indexes; /* open from the first write on */
	HeapTuple tuple;
	Datum values[STORE_MAX_COLUMNS];
	bool isnull[STORE_MAX_COLUMNS];
} Store;

typedef enum Installation
{
	INSTALLATION_NONE,
	INSTALLATION_OTHER_VERSION,
	INSTALLATION_CURRENT,
} Installation;

extern Installation store_installation(void);
extern Oid store_relation(const char *name);

extern Store *store_open(const char *table, LOCKMODE lock);

/* Makes the writes visible to the rest of the transaction. */
extern void store_close(Store *store);

/* Finds the latest committed rows whose first columns in the index equal the keys. */
extern void store_scan(Store *store, const char *index, int key_count, const Datum *keys);
extern bool store_next(Store *store);

/* Opens a table and scans for a pipeline's rows, through its index TABLE_by_pipeline. */
extern Store *store_open_for(const char *table, const pg_uuid_t *pipeline, LOCKMODE lock);

/* For rows that users may change too: false if it was deleted meanwhile. */
extern bool store_lock(Store *store);

/* The same, but also false if another transaction is changing it or has changed it. */
extern bool store_try_lock(Store *store);

/* Deletes up to that many of a pipeline's rows whose time, the index's second column, has passed.
 */
extern void store_prune(const char *table, const char *index, int column, const pg_uuid_t *pipeline,
						int limit);

extern void store_insert(Store *store);
extern void store_insert_many(Store *store, TupleTableSlot **rows, int count);
extern void store_update(Store *store);
extern void store_delete(Store *store);

static inline void
store_set(Store *store, int column, Datum value)
{
	store->values[column] = value;
	store->isnull[column] = false;
}

/* NULL stands for SQL's NULL. */
extern void store_set_text(Store *store, int column, const char *text);
extern char *store_get_text(const Store *store, int column);

/* Deletes everything that is stored for a pipeline. */
extern void store_discard(const pg_uuid_t *pipeline);

#endif
