/*
 * search_state.h
 *	  A search for differences, and what it finds.
 */
#ifndef KAFKA_SINK_SEARCH_STATE_H
#define KAFKA_SINK_SEARCH_STATE_H

#include "replica/row_pile.h"
#include "replica/table_reader.h"

typedef enum DifferenceKind
{
	DIFFERENCE_MISSING,
	DIFFERENCE_EXTRA,
	DIFFERENCE_CHANGED,
	DIFFERENCE_KINDS,
} DifferenceKind;

/* From the hashes of two rows that differ, by Side.  0 stands for no row. */
static inline DifferenceKind
difference_kind(const uint64 *hashes)
{
	if (hashes[SIDE_SOURCE] == 0)
		return DIFFERENCE_EXTRA;
	return hashes[SIDE_REPLICA] == 0 ? DIFFERENCE_MISSING : DIFFERENCE_CHANGED;
}

typedef struct Difference
{
	DifferenceKind kind;
	Bytes key;	  /* the whole row, unless the table is keyed */
	Bytes detail; /* unless it is keyed: the source's texts, or the replica's location; packed */
	int size;	  /* of the source's row */
} Difference;

/* So many are looked up, and reported, together. */
#define SEARCH_CHUNK 500
#define SEARCH_CHUNK_BYTES ((Size) 8 * 1024 * 1024)

typedef struct Search Search;

struct Search
{
	const TableReader *reader;

	/* The caller's.  These may end the transaction and begin another, if it says so. */
	void (*await_pipeline)(Search *search);
	void (*report)(Search *search, const Difference *differences, int count);
	bool spans_transactions;
	bool is_gentle; /* it rests between its reads */

	/* By Side, and only for a keyed table: a row is searched if either holds.  NULL for all. */
	const char *filters[2];

	Bytes position; /* the key up to which the table has been searched; none at the start */
	bool is_done;
	int64 rows[2]; /* by Side */

	RowPile *piles[2]; /* see search_abandon() */
};

#endif
