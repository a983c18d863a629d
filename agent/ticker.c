#include "agent/ticker.h"

#include <pthread.h>
#include <signal.h>

#include "agent/threads.h"

static void *run(void *data)
{
	bool (*tick)(void) = (bool (*)(void))data;

	do
		clock_sleep_ns(TICK_NS);
	while (tick());
	return NULL;
}

void ticker_start(bool (*tick)(void))
{
	sigset_t all, previous;
	pthread_t thread;
	/* A thread that named itself would pass for the program's until it had run. */
	struct thread_name own = threads_claim_new();

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (!pthread_create(&thread, NULL, run, (void *)tick))
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	threads_stop_claiming(own);
}
