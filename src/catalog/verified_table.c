/*
 * verified_table.c
 *	  The table "verified_table".  A problem of the whole pipeline has a row for no relation.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/store.h"
#include "catalog/verified_table.h"
#include "compat.h"
#include "document/document_jsonb.h"
#include "util/names.h"

enum
{
	VERIFIED_PIPELINE,
	VERIFIED_RELATION,
	VERIFIED_SOURCE_SCHEMA,
	VERIFIED_SOURCE_NAME,
	VERIFIED_SOURCE_ID,
	VERIFIED_SOURCE_STORAGE,
	VERIFIED_SOURCE_COLUMNS,
	VERIFIED_DECIMAL_SCALES,
	VERIFIED_FINGERPRINT,
	VERIFIED_CASCADE_COUNT,
	VERIFIED_STATE,
	VERIFIED_REASON,
	VERIFIED_PROBLEM,
	VERIFIED_IS_ADOPTED,
	VERIFIED_AT,
	VERIFIED_DUE_AT,
	VERIFIED_POSITION,
	VERIFIED_IS_INCOMPLETE,
	VERIFIED_EVENTS_AT_REPAIR,
};

static const char *const state_names[] = {"ok", "suspect", "repairing", NULL};

static Bytes
get_bytes(const Store *store, int column)
{
	const bytea *value = store->isnull[column] ? NULL : DatumGetByteaPP(store->values[column]);

	return value ? bytes_copy(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)) : (Bytes){0};
}

static void
set_bytes(Store *store, int column, Bytes bytes)
{
	store->isnull[column] = true;
	if (bytes.data)
		store_set(store, column, PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.len)));
}

static Doc
get_scales(const Store *store)
{
	return store->isnull[VERIFIED_DECIMAL_SCALES]
			   ? document_object(NULL, 0)
			   : document_from_jsonb(DatumGetJsonbPCopy(store->values[VERIFIED_DECIMAL_SCALES]));
}

static VerifiedTable *
read_row(const Store *store)
{
	VerifiedTable *table = palloc(sizeof(VerifiedTable));

	*table = (VerifiedTable){
		DatumGetObjectId(store->values[VERIFIED_RELATION]),
		store_get_text(store, VERIFIED_SOURCE_SCHEMA),
		store_get_text(store, VERIFIED_SOURCE_NAME),
		DatumGetObjectId(store->values[VERIFIED_SOURCE_ID]),
		DatumGetUInt64(store->values[VERIFIED_SOURCE_STORAGE]),
		get_bytes(store, VERIFIED_SOURCE_COLUMNS),
		get_scales(store),
		DatumGetUInt64(store->values[VERIFIED_FINGERPRINT]),
		DatumGetUInt64(store->values[VERIFIED_CASCADE_COUNT]),
		names_choose(state_names, store_get_text(store, VERIFIED_STATE), "state", "a table"),
		store_get_text(store, VERIFIED_REASON),
		store_get_text(store, VERIFIED_PROBLEM),
		DatumGetBool(store->values[VERIFIED_IS_ADOPTED]),
		store->isnull[VERIFIED_AT] ? 0 : DatumGetTimestampTz(store->values[VERIFIED_AT]),
		DatumGetTimestampTz(store->values[VERIFIED_DUE_AT]),
		get_bytes(store, VERIFIED_POSITION),
		DatumGetBool(store->values[VERIFIED_IS_INCOMPLETE]),
		!store->isnull[VERIFIED_EVENTS_AT_REPAIR],
		DatumGetInt64(store->values[VERIFIED_EVENTS_AT_REPAIR])};
	return table;
}

List *
verified_table_list(const pg_uuid_t *pipeline)
{
	Store *store = store_open_for("verified_table", pipeline, AccessShareLock);
	List *tables = NIL;

	while (store_next(store))
	{
		if (OidIsValid(DatumGetObjectId(store->values[VERIFIED_RELATION])))
			tables = lappend(tables, read_row(store));
	}
	store_close(store);
	return tables;
}

static Store *
open_at(const pg_uuid_t *pipeline, Oid relation, LOCKMODE lock)
{
	Store *store = store_open("verified_table", lock);

	store_scan(store, "verified_table_by_pipeline", 2,
			   (Datum[]){PointerGetDatum(pipeline), ObjectIdGetDatum(relation)});
	return store;
}

Doc
verified_table_scales(const pg_uuid_t *pipeline, Oid relation)
{
	Store *store = open_at(pipeline, relation, AccessShareLock);
	Doc scales = store_next(store) ? get_scales(store) : document_object(NULL, 0);

	store_close(store);
	return scales;
}

void
verified_table_put(const pg_uuid_t *pipeline, const VerifiedTable *table)
{
	Store *store = open_at(pipeline, table->relation, RowExclusiveLock);
	bool exists = store_next(store);

	store_set(store, VERIFIED_PIPELINE, PointerGetDatum(pipeline));
	store_set(store, VERIFIED_RELATION, ObjectIdGetDatum(table->relation));
	store_set_text(store, VERIFIED_SOURCE_SCHEMA, table->source_schema);
	store_set_text(store, VERIFIED_SOURCE_NAME, table->source_name);
	store_set(store, VERIFIED_SOURCE_ID, ObjectIdGetDatum(table->source_id));
	store_set(store, VERIFIED_SOURCE_STORAGE, UInt64GetDatum(table->source_storage));
	set_bytes(store, VERIFIED_SOURCE_COLUMNS, table->source_columns);
	store->isnull[VERIFIED_DECIMAL_SCALES] = true;
	if (table->decimal_scales.kind == DOC_OBJECT)
		store_set(store, VERIFIED_DECIMAL_SCALES,
				  JsonbPGetDatum(document_to_jsonb(table->decimal_scales)));
	store_set(store, VERIFIED_FINGERPRINT, UInt64GetDatum(table->fingerprint));
	store_set(store, VERIFIED_CASCADE_COUNT, UInt64GetDatum(table->cascade_count));
	store_set_text(store, VERIFIED_STATE, state_names[table->state]);
	store_set_text(store, VERIFIED_REASON, table->reason);
	store_set_text(store, VERIFIED_PROBLEM, table->problem);
	store_set(store, VERIFIED_IS_ADOPTED, BoolGetDatum(table->is_adopted));
	store_set(store, VERIFIED_AT, TimestampTzGetDatum(table->verified_at));
	store->isnull[VERIFIED_AT] = table->verified_at == 0;
	store_set(store, VERIFIED_DUE_AT, TimestampTzGetDatum(table->due_at));
	store_set(store, VERIFIED_EVENTS_AT_REPAIR, Int64GetDatum(table->events_at_repair));
	store->isnull[VERIFIED_EVENTS_AT_REPAIR] = !table->may_be_ahead;
	set_bytes(store, VERIFIED_POSITION, table->position);
	store_set(store, VERIFIED_IS_INCOMPLETE, BoolGetDatum(table->is_incomplete));
	if (exists)
		store_update(store);
	else
		store_insert(store);
	store_close(store);
}

void
verified_table_remove(const pg_uuid_t *pipeline, Oid relation)
{
	Store *store = open_at(pipeline, relation, RowExclusiveLock);

	if (store_next(store))
		store_delete(store);
	store_close(store);
}

void
verified_table_set_problem(const pg_uuid_t *pipeline, const char *problem)
{
	Store *store = open_at(pipeline, InvalidOid, AccessShareLock);
	const char *stored = store_next(store) ? store_get_text(store, VERIFIED_PROBLEM) : NULL;

	store_close(store);
	if (problem == NULL)
		verified_table_remove(pipeline, InvalidOid);
	else if (stored == NULL || strcmp(stored, problem) != 0)
		verified_table_put(pipeline, &(VerifiedTable){.problem = problem});
}
