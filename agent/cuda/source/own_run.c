#include "agent/cuda/source/own_run.h"

#include "agent/cuda/lease.h"
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/readings.h"
#include "agent/cuda/watchdog.h"

static struct {
	struct hold hold;
	uint64_t serial;
	bool has_lease;
	const char *why_not_begun;
} run;

uint64_t own_run_next_serial(void)
{
	return ++run.serial;
}

static const char *begin_sampling(const struct launch *launch)
{
	watchdog_arm(launch->function, ACU__UNIT__KERNEL, 0);

	CUresult result = api.cuCtxSynchronize();
	watchdog_disarm();
	if (result)
		return "the GPU failed before it";

	const char *why = lease_take(launch->device);
	run.has_lease = !why;
	if (run.has_lease)
		why = warp_sampler.switch_on(&run.hold);
	return why ? why : warp_sampler.begin();
}

void own_run_begin(struct context *context, const struct launch *launch)
{
	/* As for a span, since the PPU's SDK is known to sample only continuously. */
	run.hold = (struct hold){ .context = context, .counted = COUNT_SPANS };
	run.has_lease = false;
	run.why_not_begun = begin_sampling(launch);
	if (!run.why_not_begun)
		watchdog_arm(launch->function, ACU__UNIT__KERNEL, 0);
}

void own_run_end(bool was_launched)
{
	Acu__Readings message = ACU__READINGS__INIT;
	bool is_entered = context_enter(run.hold.context->handle);
	const char *why = run.why_not_begun;

	if (!why)
		why = api.cuCtxSynchronize() ? "the GPU failed during it"
					     : warp_sampler.end(&message);
	watchdog_disarm();
	message.pass = ACU__SOURCE_PASS__SAMPLE_WARPS;
	message.shortfall = (char *)why;
	message.serial = was_launched ? run.serial : 0;
	message.place = UINT32_MAX;
	readings_send(message);
	if (run.has_lease) {
		warp_sampler.switch_off();
		lease_give_back();
	}
	if (is_entered)
		context_leave();
}
