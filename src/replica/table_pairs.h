/*
 * table_pairs.h
 *	  Which of a source's tables a pipeline replicates, and where to.
 */
#ifndef KAFKA_SINK_TABLE_PAIRS_H
#define KAFKA_SINK_TABLE_PAIRS_H

#include "replica/source_catalog.h"
#include "catalog/pipeline.h"

typedef struct TablePair
{
	const SourceTable *source;
	const char *name;  /* the replica's, qualified if it exists, and quoted */
	Oid replica;	   /* invalid if it does not; not locked */
	const char *topic; /* NULL if the topics do not name the table */
	List *strays;	   /* pairs of the partitions whose events do not reach the replica's table */
} TablePair;

/* Call as the pipeline's owner.  A partition counts only if its parent does not. */
extern List *table_pairs_find(const Pipeline *pipeline, List *source_tables);

#endif
