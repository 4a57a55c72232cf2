/*
 * spot_check.c
 *	  Looking for the changes that Debezium, as it is set by default, keeps out of its events.
 *
 * It sends a column's default in place of NULL, so the rows with such a NULL are compared.  It
 * skips a TRUNCATE, which MySQL's catalog does not show either, so the replica's first row is
 * looked for in the source.  If that row has been inserted again, its event has cast the doubt.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/table_state.h"
#include "engine/failure.h"
#include "replica/spot_check.h"
#include "util/text_list.h"

/* The checks rest so many times as long as they read. */
#define REST_FACTOR 19

#define NULL_REASON                                                                                \
	"a spot check found other values than the source's; the connector may need "                   \
	"value.converter.replace.null.with.default=false"
#define TRUNCATE_REASON                                                                            \
	"a spot check found rows that the source lacks; the connector may need "                       \
	"skipped.operations=none"

typedef struct CheckedTable
{
	Oid relation;
	int64 event_count; /* when the last check began */
	Bytes position;	   /* of a check that is under way */
} CheckedTable;

typedef struct SpotCheck
{
	Search search;
	Verifier *verifier;
	const Subject *subject;
	CheckedTable *checked;
	int64 waited;		/* for the pipeline, which costs the source nothing */
	bool is_held_back;	/* so a difference may be an event that waits */
	const char *reason; /* for doubt */
} SpotCheck;

static HTAB *checked_tables = NULL;
static SteadyTime rested_at = 0;
static int next_subject = 0;

static inline bool
may_hide_null(const SourceColumn *column)
{
	return column->has_default_for_null && column->disclosure == COLUMN_SENT && column->value_sql;
}

/* The table with only those columns and its key, so that few other changes show as differences. */
static TablePair *
narrow(const TablePair *pair, bool *has_defaults)
{
	SourceTable *source = memcpy(palloc(sizeof(SourceTable)), pair->source, sizeof(SourceTable));
	TablePair *narrowed = memcpy(palloc(sizeof(TablePair)), pair, sizeof(TablePair));
	ListCell *cell;

	narrowed->source = source;
	source->columns = NIL;
	*has_defaults = false;
	foreach(cell, pair->source->columns)
	{
		SourceColumn *column = lfirst(cell);

		*has_defaults |= may_hide_null(column);
		if (column->key_position > 0 || may_hide_null(column))
			source->columns = lappend(source->columns, column);
	}
	return narrowed;
}

/* Empty if it would choose no row. */
static char *
filter_for(const TableReader *reader, Side side, Bytes key)
{
	StringInfo filter = makeStringInfo();

	for (int i = 0; i < reader->column_count; i++)
	{
		if (may_hide_null(reader->columns[i].source))
			text_list_append(filter, " OR ",
							 psprintf("%s IS NULL", reader->columns[i].names[side]));
	}
	if (key.data)
		text_list_append(filter, " OR ", table_reader_among(reader, side, &key, 1));
	return filter->data;
}

typedef struct FirstKey
{
	MemoryContext context;
	Bytes key;
} FirstKey;

static void
note_first_key(void *arg, const ReadRow *row)
{
	FirstKey *first = arg;
	MemoryContext caller = MemoryContextSwitchTo(first->context);

	first->key = bytes_copy(row->key.data, row->key.len);
	MemoryContextSwitchTo(caller);
}

static Bytes
read_first_key(const TableReader *reader)
{
	FirstKey first = {CurrentMemoryContext};

	table_reader_read(
		reader, SIDE_REPLICA,
		psprintf("true ORDER BY %s LIMIT 1", table_reader_key_names(reader, SIDE_REPLICA)),
		note_first_key, &first);
	return first.key;
}

/* False if there is nothing to compare. */
static bool
choose_rows(SpotCheck *self, Source *source)
{
	const TablePair *pair = &self->subject->pair;
	bool hides_truncates = !source_is_postgres(source);
	Search *search = &self->search;
	bool has_defaults;
	TablePair *narrowed = narrow(pair, &has_defaults);
	Bytes first_key;

	if (!has_defaults && !hides_truncates)
		return false;
	search->reader = table_reader_create(source, narrowed);

	/* Without a key no row can be looked up, so all are compared. */
	if (!search->reader->is_keyed)
	{
		char *nulls = filter_for(search->reader, SIDE_SOURCE, (Bytes){0});

		search->reader = table_reader_create(source, pair);
		return hides_truncates || (nulls[0] && source_has_row(source, pair->source, nulls));
	}
	first_key = hides_truncates ? read_first_key(search->reader) : (Bytes){0};
	search->filters[SIDE_SOURCE] = filter_for(search->reader, SIDE_SOURCE, first_key);
	search->filters[SIDE_REPLICA] = filter_for(search->reader, SIDE_REPLICA, first_key);
	return search->filters[SIDE_SOURCE][0] != '\0';
}

static void
await_pipeline(Search *search)
{
	SpotCheck *self = (SpotCheck *) search;
	SteadyTime began_at = steady_now();

	self->is_held_back |= !verifier_catch_up(self->verifier);
	self->waited += steady_now() - began_at;
}

/* Neither setting makes a row go missing, whereas a connector that is behind does. */
static void
note_differences(Search *search, const Difference *differences, int count)
{
	SpotCheck *self = (SpotCheck *) search;
	bool hides_truncates = !source_is_postgres(search->reader->source);

	for (int i = 0; i < count && !self->is_held_back; i++)
	{
		if (differences[i].kind == DIFFERENCE_EXTRA && hides_truncates)
			self->reason = TRUNCATE_REASON;
		else if (differences[i].kind != DIFFERENCE_MISSING && self->reason == NULL)
			self->reason = NULL_REASON;
	}
}

static void
set_position(CheckedTable *checked, Bytes position)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Bytes earlier = checked->position;

	checked->position = bytes_copy(position.data, position.len);
	if (earlier.data)
		pfree(unconstify(char *, earlier.data));
	MemoryContextSwitchTo(caller);
}

/* Only an event hides a NULL, and a TRUNCATE that no event follows leaves the table empty. */
static bool
may_have_changed(const SpotCheck *self, Source *source)
{
	return self->checked->event_count != self->subject->event_count ||
		   (!source_is_postgres(source) && source_is_empty(source, self->subject->pair.source));
}

static void
check_part(void *arg)
{
	SpotCheck *self = arg;
	CheckedTable *checked = self->checked;
	Source *source = verifier_source(self->verifier);

	if (checked->position.data == NULL)
	{
		if (!may_have_changed(self, source))
			return;
		checked->event_count = self->subject->event_count;
	}
	self->search.is_done = !choose_rows(self, source);
	if (!self->search.is_done)
		search_advance(&self->search);
	if (self->reason)
		table_state_doubt(&self->verifier->id, checked->relation, self->reason);
	set_position(checked,
				 self->search.is_done || self->reason ? (Bytes){0} : self->search.position);
}

static CheckedTable *
find_checked(Oid relation)
{
	HASHCTL layout = {.keysize = sizeof(Oid), .entrysize = sizeof(CheckedTable)};
	CheckedTable *checked;
	bool is_known;

	if (checked_tables == NULL)
		checked_tables = hash_create("kafka_sink spot checks", 64, &layout, HASH_ELEM | HASH_BLOBS);
	checked = hash_search(checked_tables, &relation, HASH_ENTER, &is_known);
	if (!is_known)
		*checked = (CheckedTable){relation};
	return checked;
}

/* Returns the time that it spent in reading. */
static int64
check_table(Verifier *verifier, const Subject *subject)
{
	CheckedTable *checked = find_checked(subject->known->relation);
	SpotCheck self = {{.await_pipeline = await_pipeline,
					   .report = note_differences,
					   .spans_transactions = true,
					   .position = checked->position},
					  verifier,
					  subject,
					  checked};
	SteadyTime began_at = steady_now();
	ErrorData *error;

	pgstat_report_activity(STATE_RUNNING, psprintf("spot check of %s", subject->pair.name));
	error = verifier_try(verifier, check_part, &self);
	search_abandon(&self.search);
	if (error)
		verifier_note_failure(verifier, subject->known, failure_text(NULL, error), began_at);

	/* It has shown nothing, and must be repeated. */
	if (error || self.is_held_back)
	{
		set_position(checked, (Bytes){0});
		checked->event_count = 0;
	}
	pgstat_report_activity(STATE_IDLE, NULL);
	return steady_now() - began_at - self.waited;
}

/* Any other table is due for a whole verification. */
static bool
is_trusted(const Subject *subject)
{
	const VerifiedTable *table = subject->known;

	return table && table->state == TABLE_OK && table->problem == NULL && table->is_adopted &&
		   table->verified_at != 0 && !subject->is_stopped;
}

void
spot_check_tables(Verifier *verifier, List *subjects, SteadyTime deadline)
{
	MemoryContext context;
	int64 spent = 0;

	if (steady_now() < rested_at)
		return;
	context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink table", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < list_length(subjects) && (spent == 0 || steady_now() < deadline); i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		const Subject *subject;

		next_subject %= list_length(subjects);
		subject = list_nth(subjects, next_subject++);
		if (is_trusted(subject))
			spent += check_table(verifier, subject);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	rested_at = steady_now() + REST_FACTOR * spent;
}
