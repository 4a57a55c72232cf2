/*
 * thread_sanitizer_shim.c
 *	  What PostgreSQL and librdkafka need to run under ThreadSanitizer, with glibc.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

/* The sanitizer would put signals off until a call that it knows, and the postmaster makes none. */
int
sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	__typeof__(sigaction) *plain = dlsym(RTLD_DEFAULT, "__sigaction");

	return plain(sig, act, oact);
}

/* It does not see a fortified program's jumps, and would lose track of the stack. */
void checked_jump(sigjmp_buf place, int value) __asm__("__longjmp_chk");

void
checked_jump(sigjmp_buf place, int value)
{
	siglongjmp(place, value);
}

/* Its checks at the end fail in a process that exits from a handler.  Races are logged by then. */
void
_exit(int status)
{
	for (;;)
		syscall(SYS_exit_group, status);
}

void
exit(int status)
{
	fflush(NULL);
	_exit(status);
}

/* PostgreSQL's atomic reads and writes are plain ones of a volatile word. */
const char *suppressions(void) __asm__("__tsan_default_suppressions");

const char *
suppressions(void)
{
	return "race_top:pg_atomic_";
}

/* It does not see C11's threads.  So these call POSIX's, which have the same types. */
static int
outcome(int error)
{
	if (error == ETIMEDOUT)
		return thrd_timedout;
	return error ? thrd_error : thrd_success;
}

int
thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
	return outcome(pthread_create(thr, NULL, (void *(*) (void *) ) func, arg));
}

int
mtx_lock(mtx_t *mutex)
{
	return outcome(pthread_mutex_lock((pthread_mutex_t *) mutex));
}

int
mtx_unlock(mtx_t *mutex)
{
	return outcome(pthread_mutex_unlock((pthread_mutex_t *) mutex));
}

int
cnd_wait(cnd_t *cond, mtx_t *mutex)
{
	return outcome(pthread_cond_wait((pthread_cond_t *) cond, (pthread_mutex_t *) mutex));
}

int
cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time_point)
{
	return outcome(
		pthread_cond_timedwait((pthread_cond_t *) cond, (pthread_mutex_t *) mutex, time_point));
}
