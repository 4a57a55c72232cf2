/*
 * spot_check.h
 *	  Looking for the changes that Debezium, as it is set by default, keeps out of its events.
 */
#ifndef KAFKA_SINK_SPOT_CHECK_H
#define KAFKA_SINK_SPOT_CHECK_H

#include "replica/verifier_state.h"

/* Call outside a transaction.  It checks one table at least.  What differs becomes suspect. */
extern void spot_check_tables(Verifier *verifier, List *subjects, SteadyTime deadline);

#endif
