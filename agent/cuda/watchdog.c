#include "agent/cuda/watchdog.h"

#include <pthread.h>

#include "agent/cuda/api.h"
#include "agent/link.h"
#include "agent/ticker.h"

#define WARNING_SECONDS 10
#define TICKS_PER_SECOND (NS_PER_SECOND / TICK_NS)
/* A replay may be this much slower than the program's own run. */
#define SLOWDOWN_MAX 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	bool is_armed;
	bool is_retired;
	uint32_t function;
	Acu__Unit unit;
	bool is_node;
	/* Ticks stand still while the process is stopped, as the clock does not. */
	int64_t ticks;
	/* So many real ticks make one. */
	unsigned slowdown;
	unsigned real_ticks;
} watch = { .slowdown = 1 };

static bool on_tick(void)
{
	int64_t limit = settings->watchdog_seconds * TICKS_PER_SECOND;
	int64_t warning = WARNING_SECONDS * TICKS_PER_SECOND;
	Acu__Stall stall = ACU__STALL__INIT;

	if (limit && limit / 2 < warning)
		warning = limit / 2;
	pthread_mutex_lock(&lock);
	int64_t ticks =
		watch.is_armed && ++watch.real_ticks % watch.slowdown == 0 ? ++watch.ticks : 0;
	bool goes_on = !watch.is_retired;
	stall.function = watch.function;
	stall.unit = watch.unit;
	stall.is_node = watch.is_node;
	pthread_mutex_unlock(&lock);

	stall.seconds = ticks / TICKS_PER_SECOND;
	stall.is_final = limit && ticks == limit;
	if (ticks == warning || stall.is_final)
		link_send(AGENT_MESSAGE(STALL, stall, &stall));
	return goes_on;
}

static void arm(uint32_t function, Acu__Unit unit, bool is_node, int64_t expected_ns)
{
	static bool has_thread;

	if (!has_thread)
		ticker_start(on_tick);
	has_thread = true;
	pthread_mutex_lock(&lock);
	watch.is_armed = true;
	watch.function = function;
	watch.unit = unit;
	watch.is_node = is_node;
	watch.ticks = -SLOWDOWN_MAX * expected_ns / TICK_NS;
	pthread_mutex_unlock(&lock);
}

void watchdog_arm(uint32_t function, Acu__Unit unit, int64_t expected_ns)
{
	arm(function, unit, false, expected_ns);
}

void watchdog_arm_for_node(uint32_t function, int64_t expected_ns)
{
	arm(function, ACU__UNIT__KERNEL, true, expected_ns);
}

void watchdog_expect_slowdown(unsigned factor)
{
	pthread_mutex_lock(&lock);
	watch.slowdown = factor;
	pthread_mutex_unlock(&lock);
}

void watchdog_disarm(void)
{
	pthread_mutex_lock(&lock);
	watch.is_armed = false;
	pthread_mutex_unlock(&lock);
}

void watchdog_retire(void)
{
	pthread_mutex_lock(&lock);
	watch.is_retired = true;
	pthread_mutex_unlock(&lock);
}
