#include "agent/base/ticker.h"

#include "agent/base/threads.h"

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
	threads_start(run, (void *)tick);
}
