#include "agent/cuda/replay/watchdog.h"

#include "agent/base/lock.h"
#include "agent/base/ticker.h"
#include "agent/link/link.h"

#define WARNING_SECONDS 10
#define TICKS_PER_SECOND (NS_PER_SECOND / TICK_NS)
/* A replay may be this much slower than the program's own run. */
#define SLOWDOWN_MAX 4

void watchdog_init(struct watchdog *watchdog, unsigned limit_seconds)
{
	*watchdog = (struct watchdog){ PTHREAD_MUTEX_INITIALIZER, limit_seconds, .slowdown = 1 };
}

void watchdog_tick(struct watchdog *watchdog)
{
	int64_t limit = watchdog->limit_seconds * TICKS_PER_SECOND;
	int64_t warning = WARNING_SECONDS * TICKS_PER_SECOND;
	Acu__Hang hang = ACU__HANG__INIT;

	if (limit && limit / 2 < warning)
		warning = limit / 2;
	lock_take(&watchdog->lock, LOCK_CUDA_WATCHDOG);
	int64_t ticks = watchdog->is_armed && ++watchdog->real_ticks % watchdog->slowdown == 0
				? ++watchdog->ticks
				: 0;
	hang.function = watchdog->work.function;
	hang.unit = watchdog->work.unit;
	hang.is_node = watchdog->work.is_node;
	hang.is_own = watchdog->work.is_own;
	hang.is_idle = watchdog->work.is_idle;
	lock_release(&watchdog->lock, LOCK_CUDA_WATCHDOG);

	hang.seconds = ticks / TICKS_PER_SECOND;
	hang.is_final = !hang.is_own && limit && ticks == limit;
	/* Whether idleness holds up another process can change, so it is told again and again. */
	if (hang.is_final || ticks == warning || (hang.is_idle && ticks && ticks % warning == 0))
		link_send(AGENT_MESSAGE(HANG, hang, &hang));
	/* Without its acu, the program would keep the counters from everyone for good. */
	if (hang.is_final && !link_is_up())
		link_abandon_program("a replay does not end, and acu has gone");
}

void watchdog_arm(struct watchdog *watchdog, struct watched_work work, int64_t expected_ns)
{
	lock_take(&watchdog->lock, LOCK_CUDA_WATCHDOG);
	watchdog->is_armed = true;
	watchdog->work = work;
	watchdog->ticks = -SLOWDOWN_MAX * expected_ns / TICK_NS;
	lock_release(&watchdog->lock, LOCK_CUDA_WATCHDOG);
}

void watchdog_disarm(struct watchdog *watchdog)
{
	lock_take(&watchdog->lock, LOCK_CUDA_WATCHDOG);
	watchdog->is_armed = false;
	lock_release(&watchdog->lock, LOCK_CUDA_WATCHDOG);
}

void watchdog_expect_slowdown(struct watchdog *watchdog, unsigned factor)
{
	lock_take(&watchdog->lock, LOCK_CUDA_WATCHDOG);
	watchdog->slowdown = factor;
	lock_release(&watchdog->lock, LOCK_CUDA_WATCHDOG);
}
