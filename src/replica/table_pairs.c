/*
 * table_pairs.c
 *	  Which of a source's tables a pipeline replicates, and where to.
 *
 * It starts from the source's tables and not from what has arrived, so that one of which nothing
 * has arrived is missed.  A table counts if the pipeline would read its topic, PREFIX.schema.table.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "common/string.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/builtins.h"

#include "replica/table_pairs.h"
#include "catalog/progress.h"
#include "chain/chain.h"
#include "compat.h"
#include "kafka/selection.h"
#include "util/sql_text.h"
#include "util/subtransaction.h"
#include "util/topic_name.h"

typedef struct Pairing
{
	const Pipeline *pipeline;
	List *tables;
	List *suffixes; /* of each table's topic */
	List *patterns;
	List *prefixes; /* String nodes */
	Chain *routes;	/* the steps whose choice follows from the topic alone */
	bool has_other_routes;
	Message message;
} Pairing;

static bool
reads_topic(const Pairing *self, const char *topic)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, self->pipeline->topics)
	{
		if (strcmp(lfirst(cell), topic) == 0)
			return true;
	}
	foreach(cell, self->patterns)
	{
		if (regex_matches(lfirst(cell), topic, (int) strlen(topic)))
			return true;
	}
	return false;
}

static void
learn_from_name(Pairing *self, const char *topic)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, self->suffixes)
	{
		if (pg_str_endswith(topic, lfirst(cell)))
			self->prefixes = list_append_unique(
				self->prefixes, makeString(pnstrdup(topic, strlen(topic) - strlen(lfirst(cell)))));
	}
}

/* Takes the shortest start of the regex's literal text that gives a topic which is read. */
static void
learn_from_pattern(Pairing *self, const char *pattern)
{
	StringInfoData prefix;
	ListCell *cell;

	initStringInfo(&prefix);
	for (const char *at = pattern + 1;; at++)
	{
		if (at[0] == '\\' && (at[1] == 'Q' || at[1] == 'E'))
		{
			at++;
			continue;
		}
		if (*at && strchr("\\[]()", *at))
			continue;
		foreach(cell, *at == '.' || !topic_can_have(*at) ? self->suffixes : NIL)
		{
			if (reads_topic(self, psprintf("%s%s", prefix.data, (char *) lfirst(cell))))
			{
				self->prefixes = list_append_unique(self->prefixes, makeString(prefix.data));
				return;
			}
		}
		if (!topic_can_have(*at))
			return;
		appendStringInfoChar(&prefix, *at);
	}
}

static void
learn_prefixes(Pairing *self)
{
	ListCell *cell;

	foreach(cell, self->tables)
	{
		const SourceTable *table = lfirst(cell);

		self->suffixes =
			lappend(self->suffixes, topic_spell(psprintf(".%s.%s", table->schema, table->name)));
	}
	foreach(cell, progress_topics(&self->pipeline->id))
		learn_from_name(self, lfirst(cell));
	foreach(cell, self->pipeline->topics)
	{
		if (topic_is_pattern(lfirst(cell)))
		{
			self->patterns = lappend(self->patterns, topic_compile_pattern(lfirst(cell)));
			learn_from_pattern(self, lfirst(cell));
		}
		else
			learn_from_name(self, lfirst(cell));
	}
}

/* NULL unless the pipeline reads it. */
static const char *
topic_of(const Pairing *self, const char *suffix)
{
	ListCell *cell;

	foreach(cell, self->prefixes)
	{
		const char *topic = psprintf("%s%s", strVal(lfirst(cell)), suffix);

		if (reads_topic(self, topic))
			return topic;
	}
	return NULL;
}

static void
compile_routes(Pairing *self)
{
	Doc steps = self->pipeline->processors;
	Doc *routes = palloc(sizeof(Doc) * steps.len);
	int count = 0;

	for (int i = 0; steps.kind == DOC_ARRAY && i < steps.len; i++)
	{
		Doc route = document_get_named(steps.items[i], "route");
		Doc by = document_get_named(route, "by");

		if (route.kind != DOC_OBJECT)
			continue;
		if (by.kind == DOC_ABSENT || document_is_string(by, "topic"))
			routes[count++] = steps.items[i];
		else
			self->has_other_routes = true;
	}
	self->routes = chain_compile(document_array(routes, count), NULL, NULL);
}

static void
run_routes(void *arg)
{
	Pairing *self = arg;
	MessageList messages = {0};

	message_list_append(&messages, &self->message);
	chain_run(self->routes, 0, &messages);
	chain_close(self->routes);
	self->message.target = messages.items[0].target;
}

static const char *
target_of(Pairing *self, const SourceTable *table, const char *topic)
{
	Record record = RECORD_WITHOUT_POSITION;
	ErrorData *error;

	record.topic = topic;
	self->message = (Message){.record = &record, .op = OP_DEFAULT};
	error = subtransaction_try(run_routes, self, false);
	chain_abandon(self->routes);
	if (error && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	if (self->message.target)
		return self->message.target;
	if (self->pipeline->target && !self->has_other_routes)
		return self->pipeline->target;
	return quote_qualified_identifier(table->schema, table->name);
}

static RangeVar *
parse_name(const char *name)
{
	return makeRangeVarFromNameList(compat_parse_qualified_name(name));
}

static TablePair *
make_pair(const SourceTable *source, const char *target, const char *topic)
{
	TablePair *pair = palloc(sizeof(TablePair));
	Oid replica = RangeVarGetRelid(parse_name(target), NoLock, true);

	*pair = (TablePair){source, OidIsValid(replica) ? sql_relation_name(replica) : target, replica,
						topic};
	return pair;
}

/* Where topics say nothing: the table of the same schema and name, or the only one of its name. */
static List *
pair_by_name(const Pairing *self)
{
	TablePair *pair = make_pair(NULL, self->pipeline->target, NULL);
	const RangeVar *name = parse_name(pair->name);
	int namesakes = 0;
	ListCell *cell;

	foreach(cell, self->tables)
	{
		const SourceTable *table = lfirst(cell);

		if (strcmp(table->name, name->relname) != 0)
			continue;
		pair->source = table;
		if (name->schemaname && strcmp(table->schema, name->schemaname) == 0)
			return list_make1(pair);
		namesakes++;
	}
	return namesakes == 1 ? list_make1(pair) : NIL;
}

static bool
is_within(const TablePair *part, const TablePair *whole)
{
	return OidIsValid(part->replica) &&
		   (part->replica == whole->replica ||
			list_member_oid(get_partition_ancestors(part->replica), whole->replica));
}

static TablePair *
pair_of_parent(const SourceTable *table, List *covered, List *covering_pairs)
{
	for (int i = 0; OidIsValid(table->parent) && i < list_length(covered); i++)
	{
		if (list_nth_oid(covered, i) == table->parent)
			return list_nth(covering_pairs, i);
	}
	return NULL;
}

List *
table_pairs_find(const Pipeline *pipeline, List *source_tables)
{
	Pairing self = {pipeline, source_tables};
	List *covered = NIL;
	List *covering_pairs = NIL;
	List *pairs = NIL;

	learn_prefixes(&self);
	compile_routes(&self);
	for (int i = 0; i < list_length(source_tables); i++)
	{
		const SourceTable *table = list_nth(source_tables, i);
		const char *topic = topic_of(&self, list_nth(self.suffixes, i));
		TablePair *pair = pair_of_parent(table, covered, covering_pairs);
		TablePair *own = topic ? make_pair(table, target_of(&self, table, topic), topic) : NULL;

		if (own && pair == NULL)
		{
			pair = own;
			pairs = lappend(pairs, pair);
		}
		else if (own && !is_within(own, pair))
			pair->strays = lappend(pair->strays, own);
		if (pair == NULL)
			continue;
		covered = lappend_oid(covered, table->id);
		covering_pairs = lappend(covering_pairs, pair);
	}
	return pairs == NIL && pipeline->target ? pair_by_name(&self) : pairs;
}
