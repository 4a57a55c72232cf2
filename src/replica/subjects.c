/*
 * subjects.c
 *	  Which tables the verifier looks after, and what the pipeline knows of their topics.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/created_table.h"
#include "catalog/seen_table.h"
#include "catalog/stopped_topic.h"
#include "catalog/table_state.h"
#include "document/message_datum.h"
#include "document/name_table.h"
#include "replica/local_read.h"
#include "replica/subjects.h"
#include "replica/withheld.h"
#include "write/history/history.h"

#define TOPICS_SQL                                                                                 \
	"SELECT topic, (extract(epoch FROM max(committed_at) - '2000-01-01Z') * 1e6)::int8,"           \
	" (SELECT count(*) FROM kafka_sink.lost_range r"                                               \
	"  WHERE (r.pipeline_id, r.topic) = (p.pipeline_id, p.topic)), sum(next_offset)"               \
	" FROM kafka_sink.progress p WHERE pipeline_id = %s AND next_offset > 0"                       \
	" GROUP BY pipeline_id, topic"

static Subject *
subject_of(NameTable *by_topic, const char *topic)
{
	const NameEntry *entry = name_table_lookup(by_topic, field_name_of(topic));

	return entry ? entry->pointer : NULL;
}

static void
note_topic(void *by_topic, const char *const *values)
{
	Subject *subject = subject_of(by_topic, values[0]);

	if (subject == NULL)
		return;
	subject->has_events = true;
	subject->last_event_at = values[1] ? pg_strtoint64(values[1]) : 0;
	subject->event_count = pg_strtoint64(values[3]);
	subject->gap_count = pg_strtoint64(values[2]);
}

static void
read_topics(const Verifier *verifier, NameTable *by_topic)
{
	char *id = DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(&verifier->id)));
	ListCell *cell;

	local_read(psprintf(TOPICS_SQL, quote_literal_cstr(id)), note_topic, by_topic);
	foreach(cell, stopped_topic_list(&verifier->id, verifier->generation))
	{
		Subject *subject = subject_of(by_topic, ((StoppedTopic *) lfirst(cell))->topic);

		if (subject)
			subject->is_stopped = subject->has_events = true;
	}
}

/* What the source's reader may not see is no part of the replica. */
static List *
replicated_tables(Source *source)
{
	List *tables = source_tables(source);
	ListCell *cell;
	ListCell *column;

	foreach(cell, tables)
	{
		SourceTable *table = lfirst(cell);

		foreach(column, table->columns)
		{
			if (((SourceColumn *) lfirst(column))->is_replicated)
				continue;
			table->hidden_columns = lappend(table->hidden_columns, lfirst(column));
			table->columns = foreach_delete_current(table->columns, column);
		}
	}
	return tables;
}

static bool
exists(Oid relation)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
}

static List *
read_known_tables(const Verifier *verifier)
{
	List *tables = verified_table_list(&verifier->id);
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid relation = ((VerifiedTable *) lfirst(cell))->relation;

		if (exists(relation))
			continue;
		verified_table_remove(&verifier->id, relation);
		table_state_reasons(&verifier->id, relation, true);
		tables = foreach_delete_current(tables, cell);
	}
	return tables;
}

static VerifiedTable *
find_known(List *known_tables, Oid relation)
{
	ListCell *cell;

	foreach(cell, known_tables)
	{
		if (((VerifiedTable *) lfirst(cell))->relation == relation)
			return lfirst(cell);
	}
	return NULL;
}

/* The source chooses the names, and must not reach what a message could not. */
static bool
can_be_replica(const TablePair *pair)
{
	const SourceTable *source = pair->source;
	Relation replica;
	bool is_plain;

	if (pair->topic == NULL || source->columns == NIL || strlen(source->name) >= NAMEDATALEN ||
		strlen(source->schema) >= NAMEDATALEN || IsReservedName(source->schema) ||
		strcmp(source->schema, EXTENSION_SCHEMA) == 0)
		return false;
	if (!OidIsValid(pair->replica) ||
		(replica = try_relation_open(pair->replica, AccessShareLock)) == NULL)
		return true;
	is_plain = (replica->rd_rel->relkind == RELKIND_RELATION ||
				replica->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) &&
			   !relation_is_history(replica);
	relation_close(replica, AccessShareLock);
	return is_plain;
}

static bool
is_replica(const Verifier *verifier, const Subject *subject)
{
	return subject->has_events || (subject->known && subject->known->is_adopted) ||
		   !OidIsValid(subject->pair.replica) ||
		   created_table_includes(&verifier->id, subject->pair.replica);
}

static Subject *
add_subject(NameTable *by_topic, const TablePair *pair)
{
	Subject *subject = palloc(sizeof(Subject));

	*subject = (Subject){*pair};
	name_table_add_copy(by_topic, field_name_of(pair->topic))->pointer = subject;
	return subject;
}

/* A stray's own table is not verified: it may get a snapshot, and never a change. */
static void
sum_up_strays(Subject *subject, NameTable *by_topic)
{
	ListCell *cell;

	foreach(cell, subject->pair.strays)
	{
		TablePair *pair = lfirst(cell);
		const Subject *stray = subject_of(by_topic, pair->topic);

		subject->stray_count += stray->event_count;
		subject->last_stray_at = Max(subject->last_stray_at, stray->last_event_at);
		if (stray->is_stopped && !OidIsValid(pair->replica) && can_be_replica(pair))
			subject->homeless_strays = lappend(subject->homeless_strays, pair);
	}
}

List *
subjects_find(Verifier *verifier, List **known_tables)
{
	List *pairs =
		table_pairs_find(verifier->pipeline, replicated_tables(verifier_source(verifier)));

	NameTable *by_topic = name_table_create(CurrentMemoryContext, list_length(pairs) + 1, NULL);
	List *subjects = NIL;
	ListCell *cell;

	*known_tables = read_known_tables(verifier);
	foreach(cell, pairs)
	{
		const TablePair *pair = lfirst(cell);
		Subject *subject;
		ListCell *stray;

		if (!can_be_replica(pair))
			continue;
		foreach(stray, pair->strays)
			add_subject(by_topic, lfirst(stray));
		subject = add_subject(by_topic, pair);
		subject->known = find_known(*known_tables, pair->replica);
		subjects = lappend(subjects, subject);
	}
	if (subjects == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("server \"%s\" shows no table whose topic the pipeline reads",
					   verifier->source->name),
				errhint("Check that it leads to the connector's database, and that its user may "
						"read the tables."));
	read_topics(verifier, by_topic);
	verifier->seen_tables = seen_table_list(&verifier->id);
	foreach(cell, subjects)
	{
		Subject *subject = lfirst(cell);

		subject->is_replica = is_replica(verifier, subject);
		sum_up_strays(subject, by_topic);
		withheld_columns_mark(verifier, subject);
	}
	return subjects;
}
