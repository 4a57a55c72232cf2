/*
 * inquiry.h
 *	  Blocking requests to the brokers, each made on a thread of its own.  For survey.c.
 */
#ifndef KAFKA_SINK_INQUIRY_H
#define KAFKA_SINK_INQUIRY_H

#include <pthread.h>

#include "port/atomics.h"

#include "kafka/client.h"
#include "kafka/survey.h"

/* While a thread runs, it alone may touch this. */
typedef struct Inquiry
{
	Consumer *consumer;
	pthread_t thread;
	pg_atomic_uint32 is_done;
	void (*ask)(struct Inquiry *inquiry);
	char error[REASON_LENGTH];

	/* For inquire_topics(). */
	const char **names;
	int name_count;
	bool lists_all;
	const rd_kafka_metadata_t *metadata;
	char *cluster_id;

	/* For inquire_offsets(), which fills in the partitions. */
	Survey *survey;
	StartPoint start;
} Inquiry;

extern void inquire_topics(Inquiry *inquiry);
extern void inquire_offsets(Inquiry *inquiry);

extern void inquiry_start(Inquiry *inquiry, void (*ask)(Inquiry *inquiry));

/* Once this has returned true, the thread is gone. */
extern bool inquiry_finish(Inquiry *inquiry);

#endif
