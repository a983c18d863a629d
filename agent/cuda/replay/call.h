/* What a thread's call is waiting to do on its way out. */
#pragma once

#include "agent/cuda/program/step.h"
#include "agent/session/launch.h"

enum disposition {
	IGNORED,
	/* These run outside the gate, and only leave a mark. */
	MARKED,
	/* A launch that is reported with its shape and a reason, and no more. */
	DESCRIBED,
	TIMED,
	TIMED_NODES,
	SPANNED,
	/* These keep the gate. */
	GATED,
	RECORDED,
	RECORDED_NODES,
};

struct pending_call {
	enum disposition disposition;
	struct step step;
	struct launch launch;
	/* One for each part of a graph whose nodes are profiled. */
	struct node *nodes;
	/* The round of a spanned call. */
	uint64_t round;
};

static inline bool keeps_gate(enum disposition disposition)
{
	return disposition >= GATED;
}
