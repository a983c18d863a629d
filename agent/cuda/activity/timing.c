#include "agent/cuda/activity/timing.h"

#include "agent/cuda/activity/records.h"
#include "agent/link/link.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

#define BUFFER_BYTES (256 << 10)
#define IDLE_TICKS_MAX 2

uint64_t timing_node_key(uint32_t correlation_id, const char *symbol, const uint64_t grid[3],
			 const uint64_t block[3])
{
	uint64_t key = hash_text(HASH_START + correlation_id, symbol);

	for (size_t i = 0; i < 3; i++)
		key = hash_number(hash_number(key, grid[i]), block[i]);
	return key;
}

static void take_record(void *data, const CUpti_Activity *record)
{
	const struct timing *timing = data;
	/* Later versions of the record only add to this one. */
	const CUpti_ActivityKernel5 *kernel = (const CUpti_ActivityKernel5 *)record;

	if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		return;

	uint64_t key = kernel->correlationId;
	if (timing->is_by_node && kernel->graphId && kernel->name)
		key = timing_node_key(
			kernel->correlationId, kernel->name,
			(uint64_t[]){ kernel->gridX, kernel->gridY, kernel->gridZ },
			(uint64_t[]){ kernel->blockX, kernel->blockY, kernel->blockZ });
	timed_launches_configure(key, kernel->sharedMemoryExecuted);
	timed_launches_complete(key, kernel->start, kernel->end);
}

static bool start(struct timing *timing)
{
	CUptiResult result =
		records_open((struct record_reader){ take_record, NULL, timing, BUFFER_BYTES });

	if (!result)
		result = api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	if (result && !timing->has_complained)
		link_note("Launches cannot be timed: CUPTI answers %s.", api_result_name(result));
	timing->has_complained |= result != CUPTI_SUCCESS;
	program_renew_exit_handler(timing->program);
	return !result;
}

bool timing_add(struct timing *timing, uint64_t key, const struct launch *launch)
{
	timing->idle_ticks = 0;
	if (!timing->is_on)
		timing->is_on = start(timing);
	return timing->is_on && timed_launches_add(key, launch);
}

void timing_collect_events(struct timing *timing)
{
	if (timing->events.pairs.count && !timing->program->capture_count)
		event_timing_collect(&timing->events);
}

void timing_report_all(const struct timing *timing)
{
	if (timed_launches_are_waiting() && link_is_up())
		records_flush_all(timing->program);
	timed_launches_abandon(reason_text(REASON_UNFINISHED));
}

void timing_stop(struct timing *timing)
{
	if (!timing->is_on && !timing->events.pairs.count)
		return;
	timing_collect_events(timing);
	timing_report_all(timing);
	if (timing->is_on)
		api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	timing->is_on = false;
}

static bool is_unused(const struct timing *timing)
{
	return timing->is_on && (!link_is_up() || !timed_launches_are_waiting());
}

void timing_tick(struct timing *timing)
{
	struct program *program = timing->program;

	/* The wait releases the call lock, so a launch may have been added meanwhile. */
	if (is_unused(timing) && ++timing->idle_ticks >= IDLE_TICKS_MAX &&
	    call_lock_wait_for_quiet(&program->lock, FLUSH_DRAIN_NS) && is_unused(timing) &&
	    !program->capture_count &&
	    (!program->may_be_blocked || records_drain(program, FLUSH_DRAIN_NS)))
		timing_stop(timing);
}
