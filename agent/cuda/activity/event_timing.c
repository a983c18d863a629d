#include "agent/cuda/activity/event_timing.h"

#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

/* Kernel records may be on too, and those of the graph's kernels must find no launch. */
#define KEY_MARK (1ULL << 63)

static void destroy(const struct event_pair *pair)
{
	if (pair->start)
		api.cuEventDestroy(pair->start);
	if (pair->end)
		api.cuEventDestroy(pair->end);
}

static void give_up(const struct event_pair *pair, enum reason why)
{
	timed_launches_give_up(pair->key, reason_text(why));
	destroy(pair);
}

bool event_timing_begin(struct event_pair *pair, const struct launch_request *request,
			uint32_t correlation_id, const struct launch *launch)
{
	pair->stream = request->config.hStream;
	pair->key = KEY_MARK | correlation_id;
	if (!api_can_replay() || !api.cuEventElapsedTime ||
	    api.cuEventCreate(&pair->start, CU_EVENT_DEFAULT) ||
	    api.cuEventCreate(&pair->end, CU_EVENT_DEFAULT) ||
	    !timed_launches_add(pair->key, launch)) {
		destroy(pair);
		return false;
	}
	/* Otherwise a graph's first launch would count the time that the upload takes. */
	api.cuGraphUpload(request->graph, pair->stream);
	api.cuEventRecord(pair->start, pair->stream);
	return true;
}

void event_timing_mark_end(struct event_pair *pair)
{
	pair->has_end = !api.cuEventRecord(pair->end, pair->stream);
}

void event_timing_end(struct event_timing *timing, struct event_pair pair, bool has_failed)
{
	if (has_failed) {
		timed_launches_cancel(pair.key);
		destroy(&pair);
	} else if (!pair.has_end) {
		give_up(&pair, REASON_NOT_TIMED);
	} else if (!vector_push(&timing->pairs, pair)) {
		give_up(&pair, REASON_NO_HOST_MEMORY);
	}
}

/* False if its launch is still running. */
static bool complete(const struct event_pair *pair)
{
	float elapsed_ms;
	CUresult result = api.cuEventElapsedTime(&elapsed_ms, pair->start, pair->end);

	if (result == CUDA_ERROR_NOT_READY)
		return false;
	if (result)
		timed_launches_give_up(pair->key, reason_text(REASON_UNFINISHED));
	else
		timed_launches_complete_after(pair->key,
					      (uint64_t)((double)elapsed_ms * NS_PER_MS));
	destroy(pair);
	return true;
}

void event_timing_collect(struct event_timing *timing)
{
	size_t kept = 0;

	for (size_t i = 0; i < timing->pairs.count; i++) {
		const struct event_pair *pair = &timing->pairs.items[i];
		bool is_entered = context_enter(pair->context);

		if (!complete(pair))
			timing->pairs.items[kept++] = *pair;
		if (is_entered)
			context_leave();
	}
	timing->pairs.count = kept;
}

void event_timing_abandon(struct event_timing *timing, CUcontext context)
{
	size_t kept = 0;

	for (size_t i = 0; i < timing->pairs.count; i++) {
		const struct event_pair *pair = &timing->pairs.items[i];

		if (context && pair->context != context)
			timing->pairs.items[kept++] = *pair;
		else
			give_up(pair, REASON_UNFINISHED);
	}
	timing->pairs.count = kept;
	if (!kept) {
		free(timing->pairs.items);
		*timing = (struct event_timing){ 0 };
	}
}
