/*
 * spot_check.c
 *	  Looking for the changes that Debezium, as it is set by default, keeps out of its events.
 *
 * It sends a column's default in place of NULL, so the rows with such a NULL are compared.  It
 * skips a TRUNCATE, which MySQL's catalog does not show either, so a few of the replica's rows are
 * looked for in the source.  If one has been inserted again, its event has cast the doubt.
 *
 * The checks are frequent, and a connector that is merely behind should not set off repairs.  So a
 * check only notes the rows that differ, and a later one doubts the table if any still does.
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

/* A row that differs has so long for its event to arrive. */
#define GRACE_MS 20000
#define MAX_NOTED_BYTES 4096

#define SAMPLE_ROWS 16

#define REASON                                                                                     \
	"a spot check found rows that differ; the connector may need "                                 \
	"value.converter.replace.null.with.default=false"
#define MYSQL_REASON REASON " and skipped.operations=none"

/* Keys are packed, and in the table's own context. */
typedef struct CheckedTable
{
	Oid relation;
	MemoryContext context;
	int key_count;	   /* of those keys; 0 if they are whole rows */
	int64 event_count; /* when the last check began */
	Bytes position;	   /* of a check that is under way */
	Bytes *noted;	   /* rows that differed */
	int noted_count;
	SteadyTime noted_at;
} CheckedTable;

typedef struct SpotCheck
{
	Search search;
	Verifier *verifier;
	const Subject *subject;
	CheckedTable *checked;
	bool is_second; /* it looks at the noted rows */
	int noted_bytes;
	int64 waited;	   /* for the pipeline, which costs the source nothing */
	bool is_held_back; /* so a difference may be an event that waits */
	bool has_found;
} SpotCheck;

typedef struct Sample
{
	MemoryContext context;
	Bytes keys[SAMPLE_ROWS + 2];
	int count;
} Sample;

static HTAB *checked_tables = NULL;
static SteadyTime rested_at = 0;
static int next_subject = 0;

static void
forget(CheckedTable *checked)
{
	MemoryContextReset(checked->context);
	*checked = (CheckedTable){checked->relation, checked->context};
}

static void
keep_key(const CheckedTable *checked, Bytes *kept, Bytes key)
{
	MemoryContext caller = MemoryContextSwitchTo(checked->context);
	Bytes earlier = *kept;

	*kept = bytes_copy(key.data, key.len);
	if (earlier.data)
		pfree(unconstify(char *, earlier.data));
	MemoryContextSwitchTo(caller);
}

static inline bool
may_hide_null(const SourceColumn *column)
{
	return column->has_default_for_null && column->disclosure == COLUMN_SENT && column->value_sql;
}

/* The table with only those columns and its key, so that few other changes show as differences. */
static TablePair *
narrow(const TablePair *pair)
{
	SourceTable *source = memcpy(palloc(sizeof(SourceTable)), pair->source, sizeof(SourceTable));
	TablePair *narrowed = memcpy(palloc(sizeof(TablePair)), pair, sizeof(TablePair));
	ListCell *cell;

	narrowed->source = source;
	source->columns = NIL;
	foreach(cell, pair->source->columns)
	{
		SourceColumn *column = lfirst(cell);

		if (column->key_position > 0 || may_hide_null(column))
			source->columns = lappend(source->columns, column);
	}
	return narrowed;
}

/* For the rows that may hide a NULL, and those of the sample.  Empty if there can be none. */
static char *
filter_for(const TableReader *reader, Side side, const Sample *sample)
{
	StringInfo filter = makeStringInfo();

	for (int i = 0; i < reader->column_count; i++)
	{
		if (may_hide_null(reader->columns[i].source))
			text_list_append(filter, " OR ",
							 psprintf("%s IS NULL", reader->columns[i].names[side]));
	}
	if (sample->count > 0)
		text_list_append(filter, " OR ",
						 table_reader_among(reader, side, sample->keys, sample->count));
	return filter->data;
}

static void
take_key(void *arg, const ReadRow *row)
{
	Sample *sample = arg;
	MemoryContext caller = MemoryContextSwitchTo(sample->context);

	sample->keys[sample->count++] = bytes_copy(row->key.data, row->key.len);
	MemoryContextSwitchTo(caller);
}

static void
sample_end(const TableReader *reader, const char *direction, Sample *sample)
{
	StringInfo order = makeStringInfo();

	for (int i = 0; i < reader->key_count; i++)
		text_list_append(order, ", ",
						 psprintf("%s %s", reader->columns[i].names[SIDE_REPLICA], direction));
	table_reader_read(reader, SIDE_REPLICA, psprintf("true ORDER BY %s LIMIT 1", order->data),
					  take_key, sample);
}

static void
filter_first_check(SpotCheck *self, bool hides_truncates)
{
	const TableReader *reader = self->search.reader;
	Sample sample = {CurrentMemoryContext};

	/* Rows that came after a TRUNCATE may lie at the heap's start, or at either end of the key. */
	if (hides_truncates)
	{
		table_reader_read(reader, SIDE_REPLICA, psprintf("true LIMIT %d", SAMPLE_ROWS), take_key,
						  &sample);
		sample_end(reader, "ASC", &sample);
		sample_end(reader, "DESC", &sample);
	}
	self->search.filters[SIDE_SOURCE] = filter_for(reader, SIDE_SOURCE, &sample);
	self->search.filters[SIDE_REPLICA] = filter_for(reader, SIDE_REPLICA, &sample);
	self->search.position = self->checked->position;
}

/* False if there is nothing to compare. */
static bool
choose_rows(SpotCheck *self, Source *source)
{
	const TablePair *pair = &self->subject->pair;
	bool hides_truncates = !source_is_postgres(source);
	CheckedTable *checked = self->checked;
	Search *search = &self->search;
	int key_count;

	search->reader = table_reader_create(source, narrow(pair));
	key_count = search->reader->is_keyed ? search->reader->key_count : 0;
	if (key_count != checked->key_count)
		forget(checked);
	checked->key_count = key_count;
	self->is_second = checked->noted_count > 0;

	/* Without a key no row can be looked up, so all are compared. */
	if (key_count == 0)
	{
		char *nulls = filter_for(search->reader, SIDE_SOURCE, &(Sample){0});

		search->reader = table_reader_create(source, pair);
		return hides_truncates || (nulls[0] && source_has_row(source, pair->source, nulls));
	}
	if (!self->is_second)
		filter_first_check(self, hides_truncates);
	for (Side side = 0; self->is_second && side < lengthof(search->filters); side++)
		search->filters[side] =
			table_reader_among(search->reader, side, checked->noted, checked->noted_count);
	return search->filters[SIDE_SOURCE][0] != '\0';
}

static void
await_pipeline(Search *search)
{
	SpotCheck *self = (SpotCheck *) search;
	SteadyTime began_at = steady_now();

	if (!self->is_second)
		return;
	self->is_held_back |= !verifier_catch_up(self->verifier);
	self->waited += steady_now() - began_at;
}

static bool
is_noted(const CheckedTable *checked, Bytes key)
{
	for (int i = 0; i < checked->noted_count; i++)
	{
		if (packed_row_compare(checked->noted[i], key) == 0)
			return true;
	}
	return false;
}

static void
note_row(SpotCheck *self, Bytes key)
{
	CheckedTable *checked = self->checked;

	if (checked->noted_count == SEARCH_CHUNK || self->noted_bytes >= MAX_NOTED_BYTES)
		return;
	if (checked->noted == NULL)
		checked->noted = MemoryContextAllocZero(checked->context, sizeof(Bytes) * SEARCH_CHUNK);
	keep_key(checked, &checked->noted[checked->noted_count++], key);
	checked->noted_at = steady_now();
	self->noted_bytes += key.len;
}

/* Neither setting makes a row go missing. */
static void
take_differences(Search *search, const Difference *differences, int count)
{
	SpotCheck *self = (SpotCheck *) search;

	for (int i = 0; i < count; i++)
	{
		if (differences[i].kind == DIFFERENCE_MISSING)
			continue;
		if (self->is_second)
			self->has_found |= !self->is_held_back && is_noted(self->checked, differences[i].key);
		else
			note_row(self, differences[i].key);
	}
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
	bool is_start = checked->position.data == NULL && checked->noted_count == 0;

	if (is_start && !may_have_changed(self, source))
		return;
	if (choose_rows(self, source))
		search_advance(&self->search);
	if (is_start)
		checked->event_count = self->subject->event_count;
	if (self->has_found)
	{
		table_state_doubt(&self->verifier->id, checked->relation,
						  source_is_postgres(source) ? REASON : MYSQL_REASON);
		forget(checked);
	}
	else if (self->is_second)
	{
		/* More rows may have differed than were noted, so another check is due. */
		checked->noted_count = 0;
		checked->event_count = 0;
	}
	else
		keep_key(checked, &checked->position, self->search.position);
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
		*checked = (CheckedTable){
			relation,
			AllocSetContextCreate(TopMemoryContext, "kafka_sink spot check", ALLOCSET_SMALL_SIZES)};
	return checked;
}

/* Returns the time that it spent in reading. */
static int64
check_table(Verifier *verifier, const Subject *subject)
{
	CheckedTable *checked = find_checked(subject->known->relation);
	SpotCheck self = {
		{.await_pipeline = await_pipeline, .report = take_differences, .spans_transactions = true},
		verifier,
		subject,
		checked};
	SteadyTime began_at = steady_now();
	ErrorData *error;

	if (checked->noted_count > 0 &&
		!TimestampDifferenceExceeds(checked->noted_at, began_at, GRACE_MS))
		return 0;
	pgstat_report_activity(STATE_RUNNING, psprintf("spot check of %s", subject->pair.name));
	error = verifier_try(verifier, check_part, &self);
	search_abandon(&self.search);
	if (error)
	{
		forget(checked);
		verifier_note_failure(verifier, subject->known, failure_text(NULL, error), began_at);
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
