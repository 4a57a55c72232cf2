/*
 * mend.c
 *	  Making some rows of a replica what the source's are.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "document/name_table.h"
#include "replica/mend.h"
#include "util/blame.h"
#include "util/subtransaction.h"
#include "util/text_list.h"

typedef struct Patch
{
	DifferenceKind kind;
	Bytes key;
	Bytes texts;	  /* packed: the source's row, or else the replica's location */
	uint64 hashes[2]; /* by Side, if the table is keyed; 0 for no row */
} Patch;

typedef struct Patches
{
	const TableReader *reader;
	Patch *items;
	int count;
	NameTable *by_key;
} Patches;

static void
note_row(void *arg, const ReadRow *row)
{
	const Patches *patches = arg;
	const NameEntry *entry =
		name_table_lookup(patches->by_key, field_name(row->key.data, row->key.len));
	Patch *patch;

	/* MySQL also finds the keys that differ from ours in case. */
	if (entry == NULL)
		return;
	patch = entry->pointer;
	patch->hashes[row->side] = read_row_hash(row);
	if (row->side == SIDE_SOURCE)
	{
		MemoryContext caller = MemoryContextSwitchTo(patches->by_key->ctx);

		patch->texts = packed_row_of(row->texts, patches->reader->column_count);
		MemoryContextSwitchTo(caller);
	}
}

static void
read_side(Patches patches, Side side)
{
	Bytes *keys = palloc(sizeof(Bytes) * patches.count);

	patches.by_key = name_table_create(CurrentMemoryContext, patches.count, NULL);
	for (int i = 0; i < patches.count; i++)
	{
		keys[i] = patches.items[i].key;
		patches.items[i].hashes[side] = 0;
		name_table_add_copy(patches.by_key, field_name(keys[i].data, keys[i].len))->pointer =
			&patches.items[i];
	}
	table_reader_read(patches.reader, side,
					  table_reader_among(patches.reader, side, keys, patches.count), note_row,
					  &patches);
}

/* Leaves out the rows that have become equal. */
static void
refresh(Patches *patches)
{
	int kept = 0;

	read_side(*patches, SIDE_SOURCE);
	read_side(*patches, SIDE_REPLICA);
	for (int i = 0; i < patches->count; i++)
	{
		Patch patch = patches->items[i];

		patch.kind = difference_kind(patch.hashes);
		if (patch.hashes[SIDE_SOURCE] != patch.hashes[SIDE_REPLICA])
			patches->items[kept++] = patch;
	}
	patches->count = kept;
}

/* Without a modifier, so that the assignment refuses what a cast would cut. */
static char *
typed_value(const TableReader *reader, int column)
{
	return psprintf(
		"v.c%d::%s", column,
		format_type_extended(reader->columns[column].replica_type, -1, FORMAT_TYPE_TYPEMOD_GIVEN));
}

/* The rows of the parameters, which are an array of texts for each column. */
static char *
rows_sql(const TableReader *reader)
{
	StringInfo arrays = makeStringInfo();
	StringInfo names = makeStringInfo();

	for (int i = 0; i < reader->column_count; i++)
	{
		text_list_append(arrays, ", ", psprintf("pg_catalog.unnest($%d)", i + 1));
		text_list_append(names, ", ", psprintf("c%d", i));
	}
	return psprintf("ROWS FROM (%s) AS v (%s)", arrays->data, names->data);
}

static char *
insert_sql(const TableReader *reader)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	for (int i = 0; i < reader->column_count; i++)
	{
		if (reader->columns[i].is_generated)
			continue;
		text_list_append(names, ", ", reader->columns[i].names[SIDE_REPLICA]);
		text_list_append(values, ", ", typed_value(reader, i));
	}
	return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
					reader->pair->name, names->data, values->data, rows_sql(reader));
}

static char *
update_sql(const TableReader *reader)
{
	StringInfo assignments = makeStringInfo();
	StringInfo match = makeStringInfo();

	for (int i = 0; i < reader->column_count; i++)
	{
		char *pair =
			psprintf("%s = %s", reader->columns[i].names[SIDE_REPLICA], typed_value(reader, i));

		if (i < reader->key_count)
			text_list_append(match, " AND ", psprintf("t.%s", pair));
		else if (!reader->columns[i].is_generated)
			text_list_append(assignments, ", ", pair);
	}
	return psprintf("UPDATE %s t SET %s FROM %s WHERE %s", table_reader_replica(reader),
					assignments->data, rows_sql(reader), match->data);
}

static void
write_rows(const Patches *patches, DifferenceKind kind, const char *sql)
{
	int width = patches->reader->column_count;
	ArrayBuildState **columns = palloc0(sizeof(ArrayBuildState *) * width);
	Datum *arrays = palloc(sizeof(Datum) * width);
	Oid *types = palloc(sizeof(Oid) * width);

	for (const Patch *patch = patches->items; patch < patches->items + patches->count; patch++)
	{
		Bytes texts = patch->texts;

		for (int i = 0; patch->kind == kind && i < width; i++)
		{
			const char *value = packed_row_take(&texts);

			if (columns[i] == NULL)
				columns[i] = initArrayResult(TEXTOID, CurrentMemoryContext, false);
			accumArrayResult(columns[i], value ? CStringGetTextDatum(value) : (Datum) 0,
							 value == NULL, TEXTOID, CurrentMemoryContext);
		}
	}
	if (width == 0 || columns[0] == NULL)
		return;
	for (int i = 0; i < width; i++)
	{
		arrays[i] = makeMdArrayResult(columns[i], 1, &columns[i]->nelems, (int[]){1},
									  CurrentMemoryContext, false);
		types[i] = TEXTARRAYOID;
	}
	SPI_execute_with_args(sql, width, types, arrays, NULL, false, 0);
}

static void
delete_rows(const Patches *patches)
{
	const TableReader *reader = patches->reader;
	Bytes *keys = palloc(sizeof(Bytes) * patches->count);
	StringInfo locations = makeStringInfo();
	int count = 0;

	for (const Patch *patch = patches->items; patch < patches->items + patches->count; patch++)
	{
		Bytes location = patch->texts;

		if (patch->kind != DIFFERENCE_EXTRA)
			continue;
		keys[count++] = patch->key;
		if (!reader->is_keyed)
			text_list_append(locations, " OR ", packed_row_take(&location));
	}
	if (count > 0)
		SPI_execute(psprintf("DELETE FROM %s WHERE %s", table_reader_replica(reader),
							 reader->is_keyed
								 ? table_reader_among(reader, SIDE_REPLICA, keys, count)
								 : locations->data),
					false, 0);
}

static void
check_written(const Patches *patches)
{
	read_side(*patches, SIDE_REPLICA);
	for (const Patch *patch = patches->items; patch < patches->items + patches->count; patch++)
	{
		if (patch->hashes[SIDE_SOURCE] != patch->hashes[SIDE_REPLICA])
			ereport(
				ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("%s does not keep a row as the source has it", patches->reader->pair->name),
				errhint("Look for a column that is too narrow, or a trigger. "
						"kafka_sink.compare() shows the keys."));
	}
}

/* Deletes come first, since they free the values of unique columns. */
static void
write_patches(void *arg)
{
	const Patches *patches = arg;

	SPI_connect();
	delete_rows(patches);
	write_rows(patches, DIFFERENCE_CHANGED, update_sql(patches->reader));
	write_rows(patches, DIFFERENCE_MISSING, insert_sql(patches->reader));
	SPI_finish();
	if (patches->reader->is_keyed)
		check_written(patches);
}

/* A part that fails is halved, so that one row does not hold back the others. */
static ErrorData *
write_part(Patches part, int64 *mended)
{
	ErrorData *error = part.count > 0 ? subtransaction_try(write_patches, &part, true) : NULL;
	int half = part.count / 2;
	ErrorData *first;

	if (error == NULL)
		*mended += part.count;
	else if (blame_of_error(error) >= BLAME_DEFINITION)
		ReThrowError(error);
	if (error == NULL || half == 0)
		return error;
	first = write_part((Patches){part.reader, part.items, half}, mended);
	error = write_part((Patches){part.reader, part.items + half, part.count - half}, mended);
	return first ? first : error;
}

ErrorData *
mend_rows(const TableReader *reader, const Difference *differences, int count, int64 *mended)
{
	Patches patches = {reader, palloc(sizeof(Patch) * count), count};

	for (int i = 0; i < count; i++)
		patches.items[i] = (Patch){differences[i].kind, differences[i].key, differences[i].detail};
	if (reader->is_keyed)
		refresh(&patches);
	return write_part(patches, mended);
}
