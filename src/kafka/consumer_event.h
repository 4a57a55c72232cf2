/*
 * consumer_event.h
 *	  From one of librdkafka's messages to an event.
 */
#ifndef KAFKA_SINK_CONSUMER_EVENT_H
#define KAFKA_SINK_CONSUMER_EVENT_H

#include "kafka/consumer.h"

/* Shorter values are copied sooner than their message can be freed once it is cold. */
#define BORROWED_BYTES 768

/* Reads the client's current message, into the current memory context. */
extern void consumer_event_read(Client *client, bool may_have_headers, ConsumerEvent *event);

/* The rest is for any thread. */

/* All of a record but its key, value and headers; of an error, only the position. */
extern void consumer_event_begin(const rd_kafka_message_t *message, ConsumerEvent *event);

static inline size_t
consumer_event_byte_count(const rd_kafka_message_t *message)
{
	return message->len + message->key_len;
}

/* Copies the value and the key to consumer_event_byte_count() bytes. */
extern void consumer_event_copy_bytes(const rd_kafka_message_t *message, Record *record,
									  char *bytes);

#endif
