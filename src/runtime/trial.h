/*
 * trial.h
 *	  Running something in a subtransaction that is always rolled back.
 */
#ifndef KAFKA_SINK_TRIAL_H
#define KAFKA_SINK_TRIAL_H

typedef void (*Trial)(void *arg);

/* Returns its error, or NULL.  What it allocates in the current memory context stays. */
extern ErrorData *trial_run(Trial trial, void *arg);

/* The same for work on one message: an error that is not the message's is raised. */
extern ErrorData *trial_of_message(Trial trial, void *arg);

#endif
