/*
 * read_ahead.h
 *	  Events that a thread has taken from the queue, ahead of the polls.
 */
#ifndef KAFKA_SINK_READ_AHEAD_H
#define KAFKA_SINK_READ_AHEAD_H

#include "kafka/consumer_event.h"

typedef struct Prefetched
{
	ConsumerEvent event;
	rd_kafka_message_t *message; /* unless NULL, the event is yet to be read from it */
	bool may_have_headers;
	bool is_void;
} Prefetched;

/* Does nothing while events are left from the last time. */
extern void read_ahead_start(Client *client, int count, int64 bytes);

/* Joins the thread, on which the client's callbacks may run until this returns. */
extern void read_ahead_await(Client *client);

/* NULL if there is none.  The caller owns its message. */
extern const Prefetched *read_ahead_next(Client *client);

/* Drops a partition's events, as librdkafka does with those in its queue. */
extern void read_ahead_void(Client *client, const char *topic, int32 partition);

#endif
