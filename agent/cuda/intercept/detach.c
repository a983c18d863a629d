#include "agent/cuda/intercept/detach.h"

#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/context.h"
#include "agent/cuda/snapshot/snapshot.h"
#include "agent/cuda/source/instrument.h"
#include "proto/support/clock.h"

#define DRAIN_NS (200 * NS_PER_US)
#define FINISH_WAIT_NS (2 * NS_PER_SECOND)

static atomic_bool is_due;
/* A program that keeps the GPU busy pays for one try each tick. */
static bool may_try_at_launch;
static atomic_bool is_under_way;

void retirement_offer(void)
{
	is_due = may_try_at_launch = true;
}

bool retirement_is_wanted(void)
{
	return is_due;
}

/* CUPTI waits for the GPU as it leaves, which would spoil a capture and hang on stalled work. */
bool retirement_is_safe(enum call_kind kind)
{
	if (context_capture_count || !gate_is_quiet() ||
	    !(call_waits(kind) || (call_launches(kind) && may_try_at_launch)))
		return false;
	may_try_at_launch = false;
	is_under_way = context_drain_all(clock_now_ns() + DRAIN_NS);
	if (is_under_way) {
		context_visit_all(instruction_counter_leave_device);
		snapshot_free_host_copies();
	}
	return is_under_way;
}

void retirement_carry_out(void)
{
	api.cuptiFinalize();
	is_under_way = false;
}

void retirement_let_finish(enum call_kind kind)
{
	if (kind != CALL_BEGIN_CAPTURE && kind != CALL_FOREIGN_WORK)
		return;
	for (int64_t end = clock_now_ns() + FINISH_WAIT_NS; is_under_way && clock_now_ns() < end;)
		clock_sleep_ns(NS_PER_MS);
}
