/*
 * trial.c
 *	  Running something in a subtransaction that is always rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/resowner.h"

#include "runtime/failure.h"
#include "runtime/trial.h"

ErrorData *
trial_run(Trial trial, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	CHECK_FOR_INTERRUPTS();
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		trial(arg);
	}
	PG_CATCH();
	{
		error = failure_take(caller);
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}

ErrorData *
trial_of_message(Trial trial, void *arg)
{
	ErrorData *error = trial_run(trial, arg);

	if (error && failure_blame(error) != BLAME_MESSAGE)
		ReThrowError(error);
	return error;
}
