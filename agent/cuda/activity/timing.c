#include "agent/cuda/activity/timing.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "agent/cuda/activity/records.h"
#include "agent/cuda/driver/api.h"
#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/context.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/link/link.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

#define BUFFER_BYTES (256 << 10)
#define IDLE_TICKS_MAX 2

static atomic_bool is_tracing;
static unsigned idle_ticks;

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
}

uint64_t timing_node_key(uint32_t correlation_id, const char *symbol, const uint64_t grid[3],
			 const uint64_t block[3])
{
	uint64_t key = hash_text(HASH_START + correlation_id, symbol);

	for (size_t i = 0; i < 3; i++)
		key = hash_number(hash_number(key, grid[i]), block[i]);
	return key;
}

static uint64_t key_of(const CUpti_ActivityKernel5 *kernel)
{
	if (!kernel->graphId || !kernel->name ||
	    settings->graph_profiling != ACU__SETTINGS__GRAPH_PROFILING__NODE)
		return kernel->correlationId;
	return timing_node_key(kernel->correlationId, kernel->name,
			       (uint64_t[]){ kernel->gridX, kernel->gridY, kernel->gridZ },
			       (uint64_t[]){ kernel->blockX, kernel->blockY, kernel->blockZ });
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
				 size_t used)
{
	CUpti_Activity *record = NULL;
	(void)context, (void)stream, (void)size;

	while (used && !api.cuptiActivityGetNextRecord(buffer, used, &record)) {
		/* Later versions of the record only add to this one. */
		const CUpti_ActivityKernel5 *kernel = (const CUpti_ActivityKernel5 *)record;

		if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
			timed_launches_complete(key_of(kernel), kernel->start, kernel->end);
	}
	free(buffer);
}

static bool start_tracing(void)
{
	static bool has_complained;
	CUptiResult result = api.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);

	if (!result)
		result = api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	if (result && !has_complained)
		link_note("Launches cannot be timed: CUPTI answers %s.", api_result_name(result));
	has_complained |= result != CUPTI_SUCCESS;
	exit_handler_renew();
	return !result;
}

bool timing_add(uint64_t key, const struct launch *launch)
{
	idle_ticks = 0;
	if (!is_tracing)
		is_tracing = start_tracing();
	return is_tracing && timed_launches_add(key, launch);
}

/* A flush behind stalled work holds up launches, and so the host that the work waits for. */
static bool is_stalled(void)
{
	return context_may_be_stalled &&
	       !(gate_is_quiet() && context_drain_all(clock_now_ns() + FLUSH_DRAIN_NS));
}

bool timing_prepare_to_collect(void)
{
	if (context_capture_count || !timed_launches_are_waiting() || is_stalled())
		return false;
	flush_announce();
	return true;
}

void timing_collect(void)
{
	flush_carry_out();
	timed_launches_deliver();
}

static void stop_tracing(void)
{
	api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	timed_launches_abandon("it had not finished when profiling ended");
	is_tracing = false;
}

void timing_give_up(void)
{
	if (!timed_launches_are_waiting())
		return;
	if (!context_may_be_stalled && !context_capture_count)
		flush_for_the_last_time();
	timed_launches_abandon("it had not finished when profiling ended");
}

void timing_stop(void)
{
	if (!is_tracing)
		return;
	timing_give_up();
	stop_tracing();
}

static bool is_unused(void)
{
	return is_tracing && (!link_is_up() || !timed_launches_are_waiting());
}

void timing_tick(void)
{
	/* The wait gives up the gate, so a launch may have been added meanwhile. */
	if (is_unused() && ++idle_ticks >= IDLE_TICKS_MAX &&
	    gate_wait_until_quiet(clock_now_ns() + FLUSH_DRAIN_NS) && is_unused() &&
	    !context_capture_count && !is_stalled())
		stop_tracing();
}

bool timing_is_on(void)
{
	return is_tracing;
}
