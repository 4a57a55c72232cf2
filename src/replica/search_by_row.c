/*
 * search_by_row.c
 *	  The search in a table without a key.
 *
 * Both sides are sorted together, and a side that has a row more often has a surplus of it.  A
 * surplus is real if a second reading, after the pipeline has caught up, has it too.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "replica/search_kinds.h"
#include "util/subtransaction.h"

typedef struct Sorting
{
	Search *search;
	RowPile *rows;
} Sorting;

/* The copies of one row that the other side has not matched so far. */
typedef struct Surplus
{
	Bytes row;
	Side side;
	List *details;
} Surplus;

static void
add_row(void *arg, const ReadRow *row)
{
	const Sorting *sorting = arg;

	row_pile_put(sorting->rows,
				 (PiledRow){row->whole, row->side,
							row->side == SIDE_SOURCE
								? packed_row_of(row->texts, sorting->search->reader->column_count)
								: packed_row_of(&row->location, 1)});
}

static void
read_replica(void *arg)
{
	Sorting *sorting = arg;

	sorting->search->rows[SIDE_REPLICA] =
		table_reader_read(sorting->search->reader, SIDE_REPLICA, "true", add_row, sorting);
}

static void
add_copy(Surplus *surplus, const PiledRow *row)
{
	Bytes *detail;

	if (surplus->details != NIL && surplus->side != row->side)
	{
		detail = llast(surplus->details);
		pfree((void *) detail->data);
		pfree(detail);
		surplus->details = list_delete_last(surplus->details);
		return;
	}
	detail = palloc(sizeof(Bytes));
	*detail = bytes_copy(row->detail.data, row->detail.len);
	surplus->side = row->side;
	surplus->details = lappend(surplus->details, detail);
}

static void
scan(Search *search)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink copies", ALLOCSET_DEFAULT_SIZES);
	Sorting sorting = {search, row_pile_sorting()};
	MemoryContext caller;
	PiledRow row;

	/* The rollback releases the table, so that a worker can alter it. */
	ErrorData *error = subtransaction_try(read_replica, &sorting, false);

	if (error)
		ReThrowError(error);
	search->rows[SIDE_SOURCE] =
		table_reader_read(search->reader, SIDE_SOURCE, "true", add_row, &sorting);
	caller = MemoryContextSwitchTo(context);
	for (bool has_row = row_pile_next(sorting.rows, &row); has_row; MemoryContextReset(context))
	{
		Surplus surplus = {bytes_copy(row.key.data, row.key.len)};
		ListCell *cell;

		do
		{
			CHECK_FOR_INTERRUPTS();
			add_copy(&surplus, &row);
			has_row = row_pile_next(sorting.rows, &row);
		} while (has_row && packed_row_compare(row.key, surplus.row) == 0);
		foreach(cell, surplus.details)
			row_pile_put(search->piles[NEXT_CANDIDATES],
						 (PiledRow){surplus.row, surplus.side, *(Bytes *) lfirst(cell)});
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	row_pile_end(sorting.rows);
	search->is_done = true;

	/* The table may have lost its key in the middle of a search. */
	search->position = (Bytes){0};
}

static Difference
difference_of(const PiledRow *row)
{
	return (Difference){row->side == SIDE_SOURCE ? DIFFERENCE_MISSING : DIFFERENCE_EXTRA,
						bytes_copy(row->key.data, row->key.len),
						bytes_copy(row->detail.data, row->detail.len), row->key.len};
}

static void
report_common_rows(Search *search, RowPile *first, RowPile *second)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	PiledRow earlier;
	PiledRow later;
	bool has_both = row_pile_next(first, &earlier) && row_pile_next(second, &later);

	for (; has_both; MemoryContextReset(context))
	{
		Difference *differences = palloc(sizeof(Difference) * SEARCH_CHUNK);
		int count = 0;

		while (has_both && count < SEARCH_CHUNK &&
			   MemoryContextMemAllocated(context, false) < SEARCH_CHUNK_BYTES)
		{
			int order = packed_row_compare(earlier.key, later.key);

			CHECK_FOR_INTERRUPTS();
			if (order == 0 && earlier.side == later.side)
				differences[count++] = difference_of(&later);
			has_both = (order > 0 || row_pile_next(first, &earlier)) &&
					   (order < 0 || row_pile_next(second, &later));
		}
		search->report(search, differences, count);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
confirm(Search *search)
{
	scan(search);
	report_common_rows(search, search->piles[CANDIDATES], search->piles[NEXT_CANDIDATES]);

	/* What only the second reading has is new, and on its way. */
	row_pile_end(search->piles[NEXT_CANDIDATES]);
	search->piles[NEXT_CANDIDATES] = row_pile_keeping(search->spans_transactions);
}

const SearchKind search_by_row = {scan, confirm};
