/* A thread's driver call, from its entry to its exit. */
#pragma once

#include "agent/cuda/activity/event_timing.h"
#include "agent/cuda/program/step.h"
#include "agent/session/launch.h"

/* What became of the call on entry, and so what is left to do at its exit. */
enum disposition {
	/* The agent has left the process. */
	IGNORED,
	/* It gives the GPU work or waits for it, in a trace. It takes no lock. */
	TRACED,
	PASSED_ON,
	/* Passed on, and harmless to the window that is open. */
	HARMLESS_TO_WINDOW,
	/* A launch that is reported with its shape and a reason, and no more. */
	DESCRIBED,
	TIMED,
	TIMED_BY_EVENTS,
	TIMED_BY_NODE,
	/* A launch in a window. */
	IN_WINDOW,
	/* Any other call of a recorded window. It may block, so it is logged at its exit. */
	RECORDED,
	IN_RANGE,
	MEASURED_BY_NODE,
};

struct call {
	const struct call_type *type;
	/* Valid within each callback. */
	const CUpti_CallbackData *data;
	enum disposition disposition;
	/* It keeps the call lock until its exit. Otherwise it has left a mark there. */
	bool holds_lock;
	/* It could not be put to the filters. If the driver takes it all the same, it is a loss. */
	bool is_unidentified;
	/* The numbers of the session, and of the measurement, that it belongs to. */
	uint64_t session;
	uint64_t measurement;
	/* When the present callback began, and the count of work that a wait covers. */
	int64_t held_since_ns;
	uint64_t work_count;
	/* The context that the thread has last made known, and in which session. */
	CUcontext noticed_context;
	uint64_t noticed_session;
	struct step step;
	struct launch launch;
	struct event_pair events;
	/* One for each part of a graph whose nodes are profiled. */
	struct node *nodes;
};

static inline enum call_kind call_kind_of(const struct call *call)
{
	return call->type->rule->kind;
}

static inline CUresult call_result(const struct call *call)
{
	return *(const CUresult *)call->data->functionReturnValue;
}
