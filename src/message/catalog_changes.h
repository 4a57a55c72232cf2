/*
 * catalog_changes.h
 *	  Telling whether something that was worked out from the system catalogs may be out of date.
 */
#ifndef KAFKA_SINK_CATALOG_CHANGES_H
#define KAFKA_SINK_CATALOG_CHANGES_H

/* Rises whenever this process learns of a change to a relation, function, role or server. */
extern uint64 catalog_change_count(void);

#endif
