/*
 * source_changes.c
 *	  Noticing what has changed in a source without an event.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/permit.h"
#include "catalog/pipeline_lock.h"
#include "catalog/stopped_topic.h"
#include "catalog/table_state.h"
#include "compat.h"
#include "engine/failure.h"
#include "replica/follow_source.h"
#include "replica/source_changes.h"
#include "replica/withheld.h"
#include "supervisor/shared.h"
#include "write/target/table_change.h"

/* A new table is verified once its events pause, or after this long.  A snapshot may be coming. */
#define FIRST_VERIFICATION_MS (5 * 60 * 1000)

#define GONE_REASON "the source no longer shows this table"
#define STRAY_REASON                                                                               \
	"its changes arrive in the topics of its partitions; the connector needs "                     \
	"publish.via.partition.root=true"

typedef struct Round
{
	Verifier *verifier;
	List *subjects;
	List *unclaimed; /* known tables that are no subject's */
	List *doubted;
	bool has_lasting_ids; /* of the source's tables */
	bool has_caught_up;
	bool restarts_topics;

	Subject *subject;
} Round;

static void
doubt(VerifiedTable *table, const char *reason)
{
	if (table->state == TABLE_OK || table->problem)
		table->reason = reason;
	if (table->state == TABLE_OK)
		table->state = TABLE_SUSPECT;

	/* If each doubt began the search anew, that of a large table might never end. */
	table->is_incomplete = table->position.data != NULL;
	table->due_at = GetCurrentTimestamp();
}

/* A table that may be the user's own is not altered. */
static Bytes
columns_to_follow(const Subject *subject)
{
	return subject->is_replica ? follow_source_pack_columns(subject->pair.source) : (Bytes){"", 0};
}

static bool
is_gone(const VerifiedTable *table)
{
	return table->problem && strcmp(table->problem, GONE_REASON) == 0;
}

static bool
is_followed(const Subject *subject)
{
	return subject->known && subject->known->source_name &&
		   strcmp(subject->known->source_name, subject->pair.source->name) == 0 &&
		   packed_row_compare(subject->known->source_columns, columns_to_follow(subject)) == 0;
}

static bool
is_new(const Subject *subject)
{
	return subject->known == NULL || subject->known->source_name == NULL;
}

/* Of new tables with the same columns, only the time of their creation tells the renamed one. */
static bool
has_rival(const Round *round, const VerifiedTable *table)
{
	bool has_storage = round->subject->pair.source->storage == table->source_storage;
	ListCell *cell;

	foreach(cell, round->subjects)
	{
		const Subject *other = lfirst(cell);

		if (other != round->subject && is_new(other) &&
			other->pair.source->id == table->source_id &&
			(!has_storage || other->pair.source->storage == table->source_storage))
			return true;
	}
	return false;
}

/* The one known table whose source is gone, and had this table's id. */
static VerifiedTable *
find_renamed(const Round *round)
{
	const Subject *subject = round->subject;
	VerifiedTable *found = NULL;
	ListCell *cell;

	/* MySQL's ids are hashes of columns, and an old table may have had the same all along. */
	if (!is_new(subject))
		return NULL;
	foreach(cell, round->unclaimed)
	{
		VerifiedTable *table = lfirst(cell);

		if (table->source_id != subject->pair.source->id || table->source_columns.len == 0 ||
			(is_gone(table) && !round->has_lasting_ids))
			continue;
		if (found)
			return NULL;
		found = table;
	}
	return found && !has_rival(round, found) ? found : NULL;
}

/* A table with rows and no events is one that the connector leaves out. */
static bool
should_create(const Round *round)
{
	const Subject *subject = round->subject;

	return round->verifier->options.table.follows_schema &&
		   (subject->has_events ||
			source_is_empty(verifier_source(round->verifier), subject->pair.source));
}

/* Events from before a change of the schema should find the table as it was. */
static void
await_earlier_events(Round *round)
{
	if (!round->has_caught_up)
		verifier_catch_up(round->verifier);
	round->has_caught_up = true;
}

static Oid
find_replica(const Subject *subject)
{
	return RangeVarGetRelid(
		makeRangeVarFromNameList(compat_parse_qualified_name(subject->pair.name)), AccessShareLock,
		true);
}

static void
follow_table(void *arg)
{
	Round *round = arg;
	Verifier *verifier = round->verifier;
	Subject *subject = round->subject;
	const SourceTable *source = subject->pair.source;
	bool may_alter = verifier->options.table.follows_schema;
	VerifiedTable *renamed = may_alter ? find_renamed(round) : NULL;
	VerifiedTable *earlier = renamed ? renamed : subject->known;
	VerifiedTable *table = palloc(sizeof(VerifiedTable));
	bool has_altered = renamed != NULL;

	if (!OidIsValid(subject->pair.replica) && renamed == NULL && !should_create(round))
		return;
	if (earlier)
		await_earlier_events(round);
	if (renamed)
		follow_source_rename(&verifier->id, renamed->relation, subject->pair.name);
	subject->pair.replica = find_replica(subject);
	if (!OidIsValid(subject->pair.replica))
	{
		subject->pair.replica = follow_source_create(&verifier->id, source, subject->pair.name);
		has_altered = true;
	}
	if (earlier && earlier->relation == subject->pair.replica)
		*table = *earlier;
	else
		*table = (VerifiedTable){
			subject->pair.replica,
			.due_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FIRST_VERIFICATION_MS)};
	withheld_columns_mark(verifier, subject);
	if (may_alter && subject->is_replica)
		has_altered |= follow_source_columns(&verifier->id, verifier_source(verifier), source,
											 table->relation, table->source_columns);

	/* A column that has been renamed is known by its events again, and a new one awaits them. */
	withheld_columns_mark(verifier, subject);
	table->position = (Bytes){0};
	if (table->source_name)
		doubt(table, renamed ? "the source's table was renamed" : "the source's columns changed");
	else if (has_altered && subject->has_events)
	{
		table->state = TABLE_SUSPECT;
		table->reason = "the table got its columns from the source, and is not yet verified";
	}
	table->source_schema = source->schema;
	table->source_name = source->name;
	table->source_id = source->id;
	table->source_storage = source->storage;

	/* If the guess is wrong, this may be a table that the connector leaves out. */
	if (renamed && !round->has_lasting_ids)
		table->is_adopted = false;
	table->source_columns = columns_to_follow(subject);
	table->decimal_scales = follow_source_scales(source);
	table->problem = NULL;
	verified_table_put(&verifier->id, table);

	/* Only what has been committed may be remembered. */
	verifier_commit(verifier);
	subject->known = table;
	round->unclaimed = list_delete_ptr(round->unclaimed, renamed);
	round->restarts_topics |= has_altered;
	verifier_begin(verifier);
}

/* Returns an error that it could not store. */
static ErrorData *
try_to_follow(Round *round)
{
	Subject *subject = round->subject;
	SteadyTime began_at = steady_now();
	VerifiedTable *table = subject->known ? subject->known : find_renamed(round);
	Oid replica = subject->pair.replica;
	ErrorData *error;

	if (table && table->problem && GetCurrentTimestamp() < table->due_at)
		error = NULL;
	else if ((error = verifier_try(round->verifier, follow_table, round)) == NULL)
		return NULL;
	subject->known = NULL;
	round->unclaimed = list_delete_ptr(round->unclaimed, table);
	if (error == NULL || (table == NULL && !OidIsValid(replica)))
		return error;
	verifier_note_failure(round->verifier, table ? table : &(VerifiedTable){replica},
						  failure_text(NULL, error), began_at);
	return NULL;
}

/* Events without schemas create no table, and a topic that stays stopped shows no change. */
static void
create_stray_tables(void *arg)
{
	Round *round = arg;
	ListCell *cell;

	foreach(cell, round->subject->homeless_strays)
	{
		const TablePair *stray = lfirst(cell);

		follow_source_create(&round->verifier->id, stray->source, stray->name);
	}
	round->restarts_topics = true;
}

static uint64
table_fingerprint(const Subject *subject, Relation replica)
{
	const SourceTable *source = subject->pair.source;
	uint64 hash = hash_combine64(source->id, source->storage);

	hash = hash_combine64(hash, subject->gap_count);
	hash = hash_combine64(hash, subject->stray_count);
	return hash_combine64(hash, table_change_hash_columns(RelationGetDescr(replica)));
}

/* A changed key is a delete, or an update that is not HOT. */
static uint64
count_cascades(const Round *round, const SourceTable *table)
{
	uint64 count = 0;
	ListCell *cell;

	foreach(cell, table->cascading_tables ? round->subjects : NIL)
	{
		const Subject *parent = lfirst(cell);
		const PgStat_StatTabEntry *counts;

		if (list_member_ptr(table->cascading_tables, parent->pair.source) &&
			(counts = pgstat_fetch_stat_tabentry(parent->pair.replica)) != NULL)
			count += counts->tuples_deleted + counts->tuples_updated - counts->tuples_hot_updated;
	}
	return count;
}

static void
take_doubts(const Round *round, const Subject *subject)
{
	const pg_uuid_t *pipeline = &round->verifier->id;
	VerifiedTable *table = subject->known;
	Relation replica = try_relation_open(table->relation, AccessShareLock);
	uint64 cascade_count =
		table->position.data ? table->cascade_count : count_cascades(round, subject->pair.source);
	List *reasons = list_member_oid(round->doubted, table->relation)
						? table_state_reasons(pipeline, table->relation, true)
						: NIL;
	bool is_back = is_gone(table);
	bool may_have_doubles = table->state == TABLE_OK && table->may_be_ahead &&
							table->events_at_repair != subject->event_count;
	uint64 fingerprint;

	if (replica == NULL)
		return;
	fingerprint = table_fingerprint(subject, replica);
	relation_close(replica, AccessShareLock);
	if (reasons == NIL && !is_back && !may_have_doubles && fingerprint == table->fingerprint &&
		cascade_count == table->cascade_count && (table->is_adopted || !subject->has_shown_columns))
		return;
	if (reasons != NIL)
		doubt(table, strVal(linitial(reasons)));
	else if (is_back || (table->fingerprint != 0 && fingerprint != table->fingerprint))
		doubt(table, subject->last_stray_at > table->verified_at
						 ? STRAY_REASON
						 : "a table was replaced, truncated or altered, or events were lost");
	else if (may_have_doubles)
		doubt(table, "it has no key, so events may have repeated what a repair wrote");

	/* Most such changes cascade to nothing, and a busy table would be suspect for good. */
	else if (cascade_count != table->cascade_count)
		table->due_at = GetCurrentTimestamp();
	table->is_adopted |=
		subject->has_shown_columns || list_member(reasons, makeString(TABLE_STATE_REPAIR_REQUEST));
	table->fingerprint = fingerprint;
	table->cascade_count = cascade_count;
	table->source_id = subject->pair.source->id;
	table->source_storage = subject->pair.source->storage;
	verified_table_put(pipeline, table);
}

static void
take_all_doubts(void *arg)
{
	Round *round = arg;
	const Verifier *verifier = round->verifier;
	ListCell *cell;

	round->doubted = table_state_doubted(&verifier->id);
	foreach(cell, round->subjects)
	{
		if (((Subject *) lfirst(cell))->known)
			take_doubts(round, lfirst(cell));
	}
	foreach(cell, round->unclaimed)
	{
		VerifiedTable *table = lfirst(cell);

		if (is_gone(table))
			continue;
		table->due_at = GetCurrentTimestamp();
		table->problem = GONE_REASON;
		verified_table_put(&verifier->id, table);
	}
}

/* A new generation, as the user would start it.  It ends this process too. */
static void
restart_stopped_topics(void *arg)
{
	Verifier *verifier = arg;

	if (stopped_topic_list(&verifier->id, verifier->generation) == NIL)
		return;
	pipeline_lock(&verifier->id, LOCK_PERMIT, ExclusiveLock);
	pipeline_lock(&verifier->id, LOCK_COMMIT, ExclusiveLock);
	if (permit_generation(&verifier->id) != verifier->generation)
		return;
	permit_change(verifier->pipeline, PERMIT_RENEW);
	verifier->generation = permit_generation(&verifier->id);
	verifier_commit(verifier);
	shared_announce_change(MyDatabaseId);
	proc_exit(0);
}

ErrorData *
source_changes_follow(Verifier *verifier, List *subjects, List *known_tables)
{
	Round round = {verifier, subjects, list_copy(known_tables)};
	ErrorData *first_error = NULL;
	ErrorData *error;
	ListCell *cell;

	round.has_lasting_ids = source_is_postgres(verifier->source);
	foreach(cell, subjects)
		round.unclaimed = list_delete_ptr(round.unclaimed, ((Subject *) lfirst(cell))->known);
	foreach(cell, subjects)
	{
		round.subject = lfirst(cell);
		error = is_followed(round.subject) ? NULL : try_to_follow(&round);
		if (error == NULL && round.subject->homeless_strays &&
			verifier->options.table.follows_schema)
			error = verifier_try(verifier, create_stray_tables, &round);
		if (first_error == NULL)
			first_error = error;
	}
	error = verifier_try(verifier, take_all_doubts, &round);
	if (error == NULL && round.restarts_topics)
		error = verifier_try(verifier, restart_stopped_topics, verifier);
	return first_error ? first_error : error;
}
