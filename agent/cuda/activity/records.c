#include "agent/cuda/activity/records.h"

#include <stdatomic.h>

#include "agent/cuda/driver/api.h"

#define PATIENCE_NS NS_PER_SECOND

static atomic_uint under_way;

void flush_announce(void)
{
	under_way++;
}

void flush_carry_out(void)
{
	api.cuptiActivityFlushAll(0);
	under_way--;
}

bool flush_is_under_way(void)
{
	return under_way > 0;
}

void flush_await(void)
{
	for (int64_t end = clock_now_ns() + PATIENCE_NS; under_way && clock_now_ns() < end;)
		clock_sleep_ns(NS_PER_MS);
}

void flush_for_the_last_time(void)
{
	api.cuptiActivityFlushAll(0);
	api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
