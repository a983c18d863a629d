#include "agent/cuda/timing.h"

#include <stdlib.h>

#include "agent/cuda/api.h"
#include "agent/link.h"
#include "agent/timed_launches.h"

#define BUFFER_BYTES (256 << 10)
#define IDLE_TICKS_MAX 2

static bool is_tracing;
static unsigned idle_ticks;

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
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
			timed_launches_complete(kernel->correlationId, kernel->start, kernel->end);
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
	return !result;
}

bool timing_add(uint32_t correlation_id, const struct launch *launch)
{
	idle_ticks = 0;
	if (!is_tracing)
		is_tracing = start_tracing();
	return is_tracing && timed_launches_add(correlation_id, launch);
}

void timing_collect(void)
{
	if (!timed_launches_are_waiting())
		return;
	api.cuptiActivityFlushAll(0);
	timed_launches_deliver();
}

void timing_stop(void)
{
	if (!is_tracing)
		return;
	api.cuptiActivityFlushAll(0);
	api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	timed_launches_abandon("it had not finished when profiling ended");
	is_tracing = false;
}

void timing_tick(void)
{
	timing_collect();
	if (!link_is_up() || (!timed_launches_are_waiting() && ++idle_ticks >= IDLE_TICKS_MAX))
		timing_stop();
}

bool timing_is_on(void)
{
	return is_tracing;
}
