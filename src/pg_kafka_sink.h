/*
 * pg_kafka_sink.h
 *	  The extension's settings.
 */
#ifndef PG_KAFKA_SINK_H
#define PG_KAFKA_SINK_H

#define LIBRARY_NAME "pg_kafka_sink"

extern bool setting_enabled;
extern int setting_max_workers;

#endif
