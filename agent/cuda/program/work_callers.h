/*
 * Keeps the caller of a driver call for the work that comes of it later: the records of a trace,
 * and the nodes of a captured graph. Safe from any thread, without the call lock.
 */
#pragma once

#include "agent/cuda/driver/calls.h"

/* At the entry and the exit of each of the program's calls. */
void work_callers_follow_call(const struct call_type *type, const CUpti_CallbackData *data,
			      bool is_trace);

/* For CUPTI's news of a node that was created, or cloned from another. */
void work_callers_follow_node(const CUpti_GraphData *data, bool is_cloned);

/* Who captured the node, or NULL. */
const Acu__Caller *work_callers_of_node(CUgraphNode node);

/* The id of who captured the work, or else asked for it; or 0. `node` is 0 outside a graph. */
uint32_t work_callers_of_record(uint32_t correlation, uint64_t node);
