#include "agent/cuda/replay/watchdog.h"

#include <pthread.h>

#include "agent/base/ticker.h"
#include "agent/cuda/driver/api.h"
#include "agent/link/link.h"

#define WARNING_SECONDS 10
#define TICKS_PER_SECOND (NS_PER_SECOND / TICK_NS)
/* A replay may be this much slower than the program's own run. */
#define SLOWDOWN_MAX 4

struct work {
	uint32_t function;
	Acu__Unit unit;
	bool is_node;
	bool is_idle;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	bool is_armed;
	bool is_retired;
	struct work work;
	/* Ticks stand still while the process is stopped, as the clock does not. */
	int64_t ticks;
	/* So many real ticks make one. */
	unsigned slowdown;
	unsigned real_ticks;
} watch = { .slowdown = 1 };

static bool on_tick(bool is_asked)
{
	int64_t limit = settings->watchdog_seconds * TICKS_PER_SECOND;
	int64_t warning = WARNING_SECONDS * TICKS_PER_SECOND;
	Acu__Hang hang = ACU__HANG__INIT;

	(void)is_asked;
	if (limit && limit / 2 < warning)
		warning = limit / 2;
	pthread_mutex_lock(&lock);
	int64_t ticks =
		watch.is_armed && ++watch.real_ticks % watch.slowdown == 0 ? ++watch.ticks : 0;
	bool goes_on = !watch.is_retired;
	hang.function = watch.work.function;
	hang.unit = watch.work.unit;
	hang.is_node = watch.work.is_node;
	hang.is_idle = watch.work.is_idle;
	pthread_mutex_unlock(&lock);

	hang.seconds = ticks / TICKS_PER_SECOND;
	hang.is_final = !hang.is_idle && limit && ticks == limit;
	/* Whether idleness holds up another process can change, so it is told again and again. */
	if (hang.is_final || ticks == warning || (hang.is_idle && ticks && ticks % warning == 0))
		link_send(AGENT_MESSAGE(HANG, hang, &hang));
	return goes_on;
}

static void arm(struct work work, int64_t expected_ns)
{
	static struct ticker ticker;

	if (!ticker.tick)
		ticker_start(&ticker, TICK_NS, on_tick);
	pthread_mutex_lock(&lock);
	watch.is_armed = true;
	watch.work = work;
	watch.ticks = -SLOWDOWN_MAX * expected_ns / TICK_NS;
	pthread_mutex_unlock(&lock);
}

void watchdog_arm(uint32_t function, Acu__Unit unit, int64_t expected_ns)
{
	arm((struct work){ function, .unit = unit }, expected_ns);
}

void watchdog_arm_for_node(uint32_t function, int64_t expected_ns)
{
	arm((struct work){ function, ACU__UNIT__KERNEL, .is_node = true }, expected_ns);
}

void watchdog_arm_for_idle_range(uint32_t function)
{
	arm((struct work){ function, ACU__UNIT__RANGE, .is_idle = true }, 0);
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
