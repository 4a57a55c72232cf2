/*
 * search_by_key.c
 *	  The search in a table that has a primary key, a piece at a time.
 *
 * A piece is the replica's next rows by key, and the source's rows in that range.  The two sides
 * may sort keys differently.  Each row of either still falls in some piece, and a lookup clears one
 * that only seemed to be missing.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "document/name_table.h"
#include "replica/search_kinds.h"
#include "supervisor/process.h"
#include "util/steady_clock.h"
#include "util/subtransaction.h"

#define PIECE_ROWS 10000

/* At most this much reading is lost in a crash. */
#define PART_MS 20000

/* A gentle search rests so many times as long as it reads. */
#define REST_FACTOR 3

/* Both sides' rows for one key; a hash of 0 stands for no row. */
typedef struct KeyState
{
	Bytes key;
	uint64 hashes[2];
	uint64 earlier_source_hash;
	int size;
} KeyState;

typedef struct KeySet
{
	NameTable *positions;
	KeyState *states;
	int count;
	RowPile *strangers; /* gets the source's rows that are not in the set; may be NULL */
	bool is_open;		/* it takes in the keys of the rows that are read */
} KeySet;

typedef struct Piece
{
	Search *search;
	KeySet keys;
} Piece;

static KeySet
key_set_create(int capacity)
{
	return (KeySet){name_table_create(CurrentMemoryContext, capacity, NULL),
					palloc(sizeof(KeyState) * capacity)};
}

static KeyState *
key_set_add(KeySet *set, Bytes key)
{
	NameEntry *entry = name_table_add_copy(set->positions, field_name(key.data, key.len));

	if (entry->pointer == NULL)
	{
		entry->pointer = &set->states[set->count];
		set->states[set->count++] = (KeyState){{entry->name.data, key.len}};
	}
	return entry->pointer;
}

static void
put_candidate(RowPile *pile, Bytes key, uint64 source_hash)
{
	row_pile_put(pile, (PiledRow){key, SIDE_SOURCE, {(char *) &source_hash, sizeof(source_hash)}});
}

static void
note_row(void *arg, const ReadRow *row)
{
	KeySet *set = arg;
	NameEntry *entry;
	KeyState *state;

	if (set->is_open)
		state = key_set_add(set, row->key);
	else if ((entry = name_table_lookup(set->positions, field_name(row->key.data, row->key.len))))
		state = entry->pointer;
	else
	{
		if (set->strangers)
			put_candidate(set->strangers, row->key, read_row_hash(row));
		return;
	}
	state->hashes[row->side] = read_row_hash(row);
	if (row->side == SIDE_SOURCE)
		state->size = row->whole.len;
}

/* For the rows from the search's position up to that key. */
static char *
piece_condition(const Search *search, Side side, Bytes end)
{
	char *range = table_reader_range(search->reader, side, search->position, end);

	return search->filters[side] ? psprintf("%s AND (%s)", range, search->filters[side]) : range;
}

static void
read_replica_piece(void *arg)
{
	Piece *piece = arg;
	const TableReader *reader = piece->search->reader;

	piece->keys.is_open = true;
	piece->search->rows[SIDE_REPLICA] +=
		table_reader_read(reader, SIDE_REPLICA,
						  psprintf("%s ORDER BY %s LIMIT %d",
								   piece_condition(piece->search, SIDE_REPLICA, (Bytes){0}),
								   table_reader_key_names(reader, SIDE_REPLICA), PIECE_ROWS),
						  note_row, &piece->keys);
	piece->keys.is_open = false;
}

/* Returns the piece's last key, or none if it is the table's last piece. */
static Bytes
scan_piece(Search *search, RowPile *candidates)
{
	Piece piece = {search, key_set_create(PIECE_ROWS)};
	KeySet *keys = &piece.keys;
	Bytes end = {0};

	/* The rollback releases the table, so that a worker can alter it. */
	ErrorData *error = subtransaction_try(read_replica_piece, &piece, false);

	if (error)
		ReThrowError(error);
	if (keys->count == PIECE_ROWS)
		end = keys->states[keys->count - 1].key;
	keys->strangers = candidates;
	search->rows[SIDE_SOURCE] += table_reader_read(
		search->reader, SIDE_SOURCE, piece_condition(search, SIDE_SOURCE, end), note_row, keys);
	for (const KeyState *state = keys->states; state < keys->states + keys->count; state++)
	{
		if (state->hashes[SIDE_SOURCE] != state->hashes[SIDE_REPLICA])
			put_candidate(candidates, state->key, state->hashes[SIDE_SOURCE]);
	}
	return end;
}

static void
scan(Search *search)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink piece", ALLOCSET_DEFAULT_SIZES);
	RowPile *candidates = row_pile_sorting();
	SteadyTime began_at = steady_now();
	PiledRow row;

	do
	{
		SteadyTime piece_began_at = steady_now();
		MemoryContext caller = MemoryContextSwitchTo(context);
		Bytes end = scan_piece(search, candidates);

		MemoryContextSwitchTo(caller);
		search->position = bytes_copy(end.data, end.len);
		search->is_done = end.data == NULL;
		MemoryContextReset(context);
		if (search->is_gentle)
			process_sleep(REST_FACTOR *
						  TimestampDifferenceMilliseconds(piece_began_at, steady_now()));
	} while (!search->is_done && !TimestampDifferenceExceeds(began_at, steady_now(), PART_MS));

	/* In order, so that a key which two pieces have named comes together. */
	while (row_pile_next(candidates, &row))
		row_pile_put(search->piles[NEXT_CANDIDATES], row);
	row_pile_end(candidates);
	MemoryContextDelete(context);
}

static void
confirm_chunk(Search *search, KeySet *set)
{
	const TableReader *reader = search->reader;
	Bytes *keys = palloc(sizeof(Bytes) * set->count);
	Difference *differences = palloc(sizeof(Difference) * set->count);
	int count = 0;

	for (int i = 0; i < set->count; i++)
		keys[i] = set->states[i].key;

	/* The source last: if it still has its earlier row, it had that while the replica was read. */
	table_reader_read(reader, SIDE_REPLICA,
					  table_reader_among(reader, SIDE_REPLICA, keys, set->count), note_row, set);
	table_reader_read(reader, SIDE_SOURCE,
					  table_reader_among(reader, SIDE_SOURCE, keys, set->count), note_row, set);
	for (const KeyState *state = set->states; state < set->states + set->count; state++)
	{
		if (state->hashes[SIDE_SOURCE] == state->hashes[SIDE_REPLICA])
			continue;
		if (state->hashes[SIDE_SOURCE] == state->earlier_source_hash)
			differences[count++] =
				(Difference){difference_kind(state->hashes), state->key, .size = state->size};
		else
			put_candidate(search->piles[NEXT_CANDIDATES], state->key, state->hashes[SIDE_SOURCE]);
	}
	search->report(search, differences, count);
}

static void
confirm(Search *search)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	PiledRow row;
	bool has_row = row_pile_next(search->piles[CANDIDATES], &row);

	for (; has_row; MemoryContextReset(context))
	{
		KeySet set = key_set_create(SEARCH_CHUNK);

		while (has_row && (set.count < SEARCH_CHUNK ||
						   packed_row_compare(row.key, set.states[set.count - 1].key) == 0))
		{
			KeyState *state = key_set_add(&set, row.key);

			if (state->earlier_source_hash == 0)
				memcpy(&state->earlier_source_hash, row.detail.data, sizeof(uint64));
			has_row = row_pile_next(search->piles[CANDIDATES], &row);
		}
		confirm_chunk(search, &set);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

const SearchKind search_by_key = {scan, confirm};
