#include "agent/ticker.h"

#include <pthread.h>
#include <signal.h>

#include "proto/protocol.h"

static void *run(void *data)
{
	bool (*tick)(void) = (bool (*)(void))data;

	pthread_setname_np(pthread_self(), AGENT_THREAD_NAME);
	do
		clock_sleep_ns(TICK_NS);
	while (tick());
	return NULL;
}

void ticker_start(bool (*tick)(void))
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (!pthread_create(&thread, NULL, run, (void *)tick))
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
