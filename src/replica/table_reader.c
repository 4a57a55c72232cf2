/*
 * table_reader.c
 *	  Reading a source's table and its replica so that equal rows come out the same.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "replica/local_read.h"
#include "replica/replica_columns.h"
#include "replica/table_reader.h"
#include "util/text_list.h"

#define LOCATION_SQL "format('(tableoid, ctid, xmin::text) = (%L, %L, %L)', tableoid, ctid, xmin)"

typedef struct Reading
{
	const TableReader *reader;
	Side side;
	ReadRowVisitor visit;
	void *arg;
	StringInfoData packed;
} Reading;

static int
compare_key_positions(const ListCell *a, const ListCell *b)
{
	const SourceColumn *left = lfirst(a);
	const SourceColumn *right = lfirst(b);

	return (left->key_position ? left->key_position : INDEX_MAX_KEYS + left->number) -
		   (right->key_position ? right->key_position : INDEX_MAX_KEYS + right->number);
}

static void
add_column(TableReader *self, const SourceColumn *source, Form_pg_attribute replica)
{
	ColumnPair *column = &self->columns[self->column_count++];

	*column = (ColumnPair){
		source,
		{quote_identifier(source->name), pstrdup(quote_identifier(NameStr(replica->attname)))},
		replica->atttypid,
		replica->attgenerated != '\0',
		value_form_choose(source->type, replica->atttypid)};
	text_list_append(self->selected[SIDE_SOURCE], ", ",
					 value_form_source_sql(column->form, source->value_sql));
	text_list_append(self->selected[SIDE_REPLICA], ", ", column->names[SIDE_REPLICA]);
}

static bool
is_unique_by(Relation table, const Bitmapset *key)
{
	bool is_unique = false;
	ListCell *cell;

	for (int number = -1; (number = bms_next_member(key, number)) >= 0;)
	{
		if (!TupleDescAttr(RelationGetDescr(table), number - 1)->attnotnull)
			return false;
	}
	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Bitmapset *columns = NULL;

		for (int i = 0; i < index->rd_index->indnkeyatts; i++)
			columns = bms_add_member(columns, index->rd_index->indkey.values[i]);
		is_unique |= index->rd_index->indisunique && index->rd_index->indisvalid &&
					 RelationGetIndexPredicate(index) == NIL && bms_equal(columns, key);
		index_close(index, AccessShareLock);
	}
	return is_unique;
}

/* Columns find each other as fields find columns. */
static void
match_columns(TableReader *self, Relation replica)
{
	List *columns = list_copy(self->pair->source->columns);
	ReplicaColumns *own_columns = replica_columns_read(RelationGetRelid(replica));
	Bitmapset *key = NULL;
	bool has_whole_key = true;
	ListCell *cell;

	list_sort(columns, compare_key_positions);
	self->columns = palloc(sizeof(ColumnPair) * list_length(columns));
	foreach(cell, columns)
	{
		const SourceColumn *column = lfirst(cell);
		Form_pg_attribute attribute = replica_columns_find(own_columns, column->name);
		int count_before = self->column_count;

		if (column->disclosure != COLUMN_SENT)
		{
			has_whole_key &= column->key_position == 0;
			continue;
		}
		if (attribute == NULL)
			text_list_append(self->lacked_names, ", ", quote_identifier(column->name));
		else if (column->value_sql == NULL)
			text_list_append(self->unreadable_names, ", ", quote_identifier(column->name));
		else
			add_column(self, column, attribute);
		if (column->key_position > 0 && self->column_count > count_before)
			key = bms_add_member(key, attribute->attnum);
		if (column->key_position > 0 &&
			(self->column_count == count_before || column->defies_lookup))
			has_whole_key = false;
	}
	self->key_count = bms_num_members(key);
	self->is_keyed = key && has_whole_key && is_unique_by(replica, key);
	if (!self->is_keyed)
		text_list_append(self->selected[SIDE_REPLICA], ", ",
						 replica->rd_rel->relkind == RELKIND_VIEW ? "NULL" : LOCATION_SQL);
}

TableReader *
table_reader_create(Source *source, const TablePair *pair)
{
	TableReader *self = palloc(sizeof(TableReader));

	*self = (TableReader){source, pair, .lacked_names = makeStringInfo(),
						  .unreadable_names = makeStringInfo(),
						  .selected = {makeStringInfo(), makeStringInfo()}};
	if (OidIsValid(pair->replica))
	{
		Relation replica = relation_open(pair->replica, AccessShareLock);

		match_columns(self, replica);
		relation_close(replica, AccessShareLock);
	}
	return self;
}

static void
visit_texts(void *arg, const char *const *texts)
{
	Reading *reading = arg;
	const TableReader *reader = reading->reader;
	StringInfo packed = &reading->packed;
	ReadRow row = {reading->side, texts};

	resetStringInfo(packed);
	for (int i = 0; i < reader->column_count; i++)
	{
		packed_row_append(packed,
						  texts[i] ? value_form_apply(reader->columns[i].form, row.side, texts[i])
								   : NULL);
		if (i >= reader->key_count)
			continue;
		if (texts[i] == NULL && reader->is_keyed)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("a row of %s has no value in its key column %s", reader->pair->name,
						   reader->columns[i].names[row.side]),
					errhint("In MySQL, give such rows another date than a zero one."));
		row.key.len = packed->len;
	}
	row.key.data = packed->data;
	row.whole = (Bytes){packed->data, packed->len};
	if (row.side == SIDE_REPLICA && !reader->is_keyed)
		row.location = texts[reader->column_count];
	reading->visit(reading->arg, &row);
}

const char *
table_reader_replica(const TableReader *reader)
{
	return psprintf("%s%s", reader->pair->source->has_heirs ? "ONLY " : "", reader->pair->name);
}

int64
table_reader_read(const TableReader *reader, Side side, const char *condition, ReadRowVisitor visit,
				  void *arg)
{
	Reading reading = {reader, side, visit, arg};
	int level = local_read_pin_settings();
	int64 rows;

	initStringInfo(&reading.packed);
	if (side == SIDE_SOURCE)
		rows = source_select(reader->source, reader->pair->source, reader->selected[side]->data,
							 reader->column_count, condition, visit_texts, &reading);
	else
		rows = local_read(psprintf("SELECT %s FROM %s WHERE %s", reader->selected[side]->data,
								   table_reader_replica(reader), condition),
						  visit_texts, &reading);
	AtEOXact_GUC(false, level);
	return rows;
}

char *
table_reader_key_names(const TableReader *reader, Side side)
{
	StringInfo names = makeStringInfo();

	for (int i = 0; i < reader->key_count; i++)
		text_list_append(names, ", ", reader->columns[i].names[side]);
	return names->data;
}

/* mysql_fdw sends MySQL neither a comparison of rows, nor every list of values. */
static bool
takes_rows(const TableReader *reader, Side side)
{
	return side == SIDE_REPLICA || source_is_postgres(reader->source);
}

static const char *
key_literals(Bytes key)
{
	StringInfo literals = makeStringInfo();

	while (key.len > 0)
		text_list_append(literals, ", ", quote_literal_cstr(packed_row_take(&key)));
	return literals->data;
}

/* The operator is ">", "<=" or "=". */
static char *
compare_key(const TableReader *reader, Side side, const char *operator, Bytes key, int column)
{
	const char *name = reader->columns[column].names[side];
	const char *literal;
	const char *rest;

	if (takes_rows(reader, side))
		return psprintf("(%s) %s (%s)", table_reader_key_names(reader, side), operator,
						key_literals(key));
	literal = quote_literal_cstr(packed_row_take(&key));
	if (key.len == 0)
		return psprintf("%s %s %s", name, operator, literal);
	rest = psprintf("%s = %s AND %s", name, literal,
					compare_key(reader, side, operator, key, column + 1));
	return operator[0] == '=' ? psprintf("(%s)", rest)
							  : psprintf("(%s %c %s OR %s)", name, operator[0], literal, rest);
}

char *
table_reader_range(const TableReader *reader, Side side, Bytes low, Bytes high)
{
	return psprintf("%s AND %s", low.data ? compare_key(reader, side, ">", low, 0) : "true",
					high.data ? compare_key(reader, side, "<=", high, 0) : "true");
}

char *
table_reader_among(const TableReader *reader, Side side, const Bytes *keys, int count)
{
	bool is_list = takes_rows(reader, side) && reader->key_count == 1;
	StringInfo sql = makeStringInfo();

	Assert(count > 0);
	for (int i = 0; i < count; i++)
		text_list_append(sql, is_list ? ", " : " OR ",
						 is_list ? key_literals(keys[i])
								 : compare_key(reader, side, "=", keys[i], 0));
	return is_list ? psprintf("%s IN (%s)", reader->columns[0].names[side], sql->data) : sql->data;
}

uint64
read_row_hash(const ReadRow *row)
{
	return hash_bytes_extended((const unsigned char *) row->whole.data, row->whole.len, 0) | 1;
}
