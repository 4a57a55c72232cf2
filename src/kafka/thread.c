/*
 * thread.c
 *	  Starting a thread in a PostgreSQL process.
 */
#include "postgres.h"

#include <signal.h>

#include "kafka/thread.h"

int
thread_try_start(pthread_t *thread, void *(*run)(void *arg), void *arg)
{
	sigset_t all, before;
	int error;

	/* The thread inherits the mask, and PostgreSQL's handlers must never run on it. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

pthread_t
thread_start(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;
	int error = thread_try_start(&thread, run, arg);

	if (error != 0)
		ereport(FATAL, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not create a thread: %s", strerror(error)));
	return thread;
}
