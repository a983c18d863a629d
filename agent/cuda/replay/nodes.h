/*
 * Profiles the kernel nodes of a graph one by one. CUPTI cannot count them inside a graph, so the
 * program's own launch runs uncounted, and every pass launches the nodes singly. Needs the gate.
 */
#pragma once

#include "agent/cuda/replay/call.h"
#include "agent/cuda/replay/launch_info.h"

enum disposition nodes_enter(struct sighting *seen, struct pending_call *pending);

/* For a call that is TIMED_NODES or RECORDED_NODES. */
void nodes_exit(struct pending_call *pending, uint32_t correlation_id, bool has_succeeded);
