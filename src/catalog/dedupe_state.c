/*
 * dedupe_state.c
 *	  The table "dedupe_state".
 *
 * Duplicates can arrive in different partitions, so a pipeline's workers take turns with it.
 */
#include "postgres.h"

#include "common/int.h"
#include "common/sha2.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/dedupe_state.h"
#include "catalog/pipeline.h"
#include "catalog/store.h"

enum
{
	STATE_PIPELINE,
	STATE_DIGEST,
	STATE_EXPIRES_AT,
};

static Store *
open_state(const pg_uuid_t *pipeline)
{
	pipeline_lock(pipeline, LOCK_DEDUPE, ExclusiveLock);
	return store_open("dedupe_state", RowExclusiveLock);
}

static bool
has_expired(const Store *store)
{
	return DatumGetTimestampTz(store->values[STATE_EXPIRES_AT]) <= GetCurrentTimestamp();
}

bool
dedupe_state_add(const pg_uuid_t *pipeline, const uint8 *digest, int64 ttl)
{
	Store *store = open_state(pipeline);
	Datum keys[] = {
		PointerGetDatum(pipeline),
		PointerGetDatum(cstring_to_text_with_len((const char *) digest, PG_SHA256_DIGEST_LENGTH))};
	TimestampTz expires_at;
	bool exists, is_first;

	if (pg_add_s64_overflow(GetCurrentTimestamp(), ttl, &expires_at))
		expires_at = DT_NOEND;
	store_scan(store, "dedupe_state_by_pipeline", lengthof(keys), keys);
	exists = store_next(store);
	is_first = !exists || has_expired(store);
	store_set(store, STATE_PIPELINE, keys[0]);
	store_set(store, STATE_DIGEST, keys[1]);
	store_set(store, STATE_EXPIRES_AT, TimestampTzGetDatum(expires_at));
	if (!exists)
		store_insert(store);
	else if (is_first)
		store_update(store);
	store_close(store);
	return is_first;
}

void
dedupe_state_prune(const pg_uuid_t *pipeline, int limit)
{
	Store *store;

	if (!pipeline_try_lock(pipeline, LOCK_DEDUPE, ExclusiveLock))
		return;
	store = open_state(pipeline);
	store_scan(store, "dedupe_state_by_expiry", 1, (Datum[]){PointerGetDatum(pipeline)});
	while (limit-- > 0 && store_next(store) && has_expired(store))
		store_delete(store);
	store_close(store);
}
