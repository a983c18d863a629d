#include "agent/cuda/intercept/late_start.h"

#include "agent/cuda/replay/launch_info.h"
#include "agent/link/link.h"
#include "agent/session/attachment.h"
#include "proto/support/clock.h"

/* CUDA has no way to ask for captures, so one that launches nothing for this long goes unseen. */
#define SEARCH_NS NS_PER_SECOND
#define SEARCH_HAS_NO_END_YET INT64_MAX
#define SETTLE_SECONDS 10

void late_start_begin(struct late_start *start, struct program *program)
{
	*start = (struct late_start){ .search_end_ns = SEARCH_HAS_NO_END_YET };
	program->may_be_blocked = true;
}

bool late_start_is_searching(const struct late_start *start)
{
	return start->search_end_ns && clock_now_ns() < start->search_end_ns;
}

/* True the first time that it sees a capture. Without ids, each of its streams passes for one. */
static bool meets_new_capture(struct late_start *start, CUstream stream)
{
	CUstreamCaptureStatus status;
	cuuint64_t id = (uintptr_t)stream;

	if (!late_start_is_searching(start) || api.cuStreamIsCapturing(stream, &status) ||
	    status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
		return false;
	if (api.cuStreamGetCaptureInfo_v3)
		api.cuStreamGetCaptureInfo_v3(stream, &status, &id, NULL, NULL, NULL, NULL);
	for (size_t i = 0; i < start->captures.count; i++)
		if (start->captures.items[i] == id)
			return false;
	/* A capture that is counted twice only makes the attachment fail. */
	(void)vector_push(&start->captures, id);
	return true;
}

void late_start_follow(struct late_start *start, struct program *program, const struct call *call)
{
	struct launch_info info;

	if (call->data->context)
		context_find(program, call->data->context);
	if (late_start_is_searching(start) && launch_info_read(&info, program, call))
		program->capture_count += meets_new_capture(start, info.request.config.hStream);
}

void late_start_follow_capture(struct late_start *start, struct program *program,
			       const struct call *call)
{
	/* Each of these calls takes the stream first. */
	CUstream stream =
		call_resolve_stream(call->type, *(const CUstream *)call->data->functionParams);

	if (meets_new_capture(start, stream) && call_kind_of(call) == CALL_END_CAPTURE)
		program->capture_count++;
}

bool late_start_settle(struct late_start *start, struct program *program)
{
	int64_t begun_ns = clock_now_ns(), deadline_ns = begun_ns + SETTLE_SECONDS * NS_PER_SECOND;

	/* Only now are the callbacks on. */
	if (start->search_end_ns == SEARCH_HAS_NO_END_YET)
		start->search_end_ns = begun_ns + SEARCH_NS;
	while (program->capture_count || late_start_is_searching(start)) {
		if (attachment_is_stopped())
			return false;
		if (clock_now_ns() > deadline_ns) {
			link_note_unprofiled("it has been capturing a graph for %d s",
					     SETTLE_SECONDS);
			return false;
		}
		call_lock_release(&program->lock);
		clock_sleep_ns(NS_PER_MS);
		call_lock_take(&program->lock);
	}
	start->search_end_ns = 0;
	return true;
}
