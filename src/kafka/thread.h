/*
 * thread.h
 *	  Starting a thread in a PostgreSQL process.
 */
#ifndef KAFKA_SINK_THREAD_H
#define KAFKA_SINK_THREAD_H

#include <pthread.h>

/* It has all signals blocked, and must not call into PostgreSQL. */
extern pthread_t thread_start(void *(*run)(void *arg), void *arg);

/* The same, but returns 0 or an errno. */
extern int thread_try_start(pthread_t *thread, void *(*run)(void *arg), void *arg);

#endif
