/*
 * Profiles the kernel nodes of a graph one by one. CUPTI cannot count them inside a graph, so the
 * program's own launch runs uncounted, and every pass launches the nodes singly. Needs the call
 * lock.
 */
#pragma once

#include "agent/cuda/replay/launch_info.h"
#include "agent/cuda/replay/window.h"

struct nodes {
	struct window *window;
	bool has_explained_unread;
};

enum disposition nodes_enter(struct nodes *nodes, struct launch_info *info, struct call *call);

/* For a call that is TIMED_BY_NODE or MEASURED_BY_NODE. */
void nodes_exit(struct nodes *nodes, struct call *call);
