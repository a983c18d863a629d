#include "agent/cuda/replay/nodes.h"

#include "agent/cuda/replay/hazard.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/protocol.h"

struct node {
	struct launch launch;
	/* Unlike its kernel, this outlasts a call that releases the call lock. */
	const char *symbol;
};

static bool is_chosen(const struct call *call, size_t index)
{
	return call->step.parts.items[index].kernel && !call->nodes[index].launch.is_unprofiled;
}

static bool choose_nodes(const struct launch_info *info, struct call *call)
{
	bool has_any = false;

	for (size_t i = 0; i < call->step.parts.count; i++) {
		const struct step *part = &call->step.parts.items[i];
		struct launch_info node = *info;

		if (!part->kernel)
			continue;
		call->nodes[i].symbol = part->kernel->function->symbol;
		node.kernel = part->kernel;
		node.function = part->kernel->function;
		node.request.config = part->config;
		node.caller = part->caller;
		if (launch_info_passes_filter(&node, &call->nodes[i].launch))
			launch_info_describe(&node, &call->nodes[i].launch);
		else
			call->nodes[i].launch.is_unprofiled = true;
		has_any |= is_chosen(call, i);
	}
	return has_any;
}

static enum reason why_not_replayed(const struct context *context, const struct step *graph)
{
	enum reason why = hazard_of_measuring(graph);

	for (size_t i = 0; !why && i < graph->parts.count; i++)
		if (graph->parts.items[i].is_strided)
			why = REASON_GRAPH_STRIDED;
	if (!why && graph->parts.count > WINDOW_LAUNCHES_MAX)
		why = REASON_GRAPH_TOO_LARGE;
	if (!why && context->device->reaches_pageable_memory)
		why = REASON_NODES_ON_PAGEABLE;
	if (why || (why = measurement_why_impossible(context->program)))
		return why;
	return hazard_of_step(context, graph);
}

static uint64_t key_of(const struct call *call, size_t index)
{
	const struct node *node = &call->nodes[index];

	return timing_node_key(call->data->correlationId, node->symbol, node->launch.grid,
			       node->launch.block);
}

static void time_nodes(struct measurement *measurement, struct call *call, enum reason why)
{
	measurement_release(measurement, false);
	if (measurement->program->settings->flush_caches)
		link_note_warm_caches(
			"the nodes of a graph that is only timed run without a pause");
	for (size_t i = 0; i < call->step.parts.count; i++) {
		struct launch *launch = &call->nodes[i].launch;

		if (!call->step.parts.items[i].kernel)
			continue;
		launch->missing_reason = counters_explain(&measurement->counters, why);
		if (!timing_add(measurement->timing, key_of(call, i), launch) &&
		    !launch->is_unprofiled) {
			link_note_loss("Some nodes of graphs are not profiled: CUPTI would not "
				       "time them.");
			launch->is_unprofiled = true;
			filter_take_back();
		}
	}
}

static enum disposition measure(struct nodes *nodes, const struct launch_info *info,
				struct call *call)
{
	enum reason why = NO_REASON;

	window_close(nodes->window);
	if (info->context->device->plan->passes &&
	    !(why = why_not_replayed(info->context, &call->step)) &&
	    !(why = window_admit_nodes(nodes->window, info->context, &call->step)))
		return MEASURED_BY_NODE;
	time_nodes(nodes->window->measurement, call, why);
	return TIMED_BY_NODE;
}

static enum disposition leave_unread(struct nodes *nodes, enum reason why)
{
	if (!nodes->has_explained_unread)
		link_note_loss("The nodes of a graph launch are not profiled: %s.",
			       reason_text(why));
	nodes->has_explained_unread = true;
	filter_count(VERDICT_UNSUPPORTED);
	return PASSED_ON;
}

enum disposition nodes_enter(struct nodes *nodes, struct launch_info *info, struct call *call)
{
	enum disposition disposition = PASSED_ON;

	if (filter_is_spent(0))
		return PASSED_ON;
	measurement_wait_for_other_calls(nodes->window->measurement);
	if (info->program->capture_count)
		return leave_unread(nodes, REASON_OTHER_CAPTURE);
	if (!launch_info_enter(info, call))
		return PASSED_ON;
	launch_info_to_step(info, &call->step);
	call->nodes = calloc(call->step.parts.count + 1, sizeof(*call->nodes));
	call->is_unidentified = !call->nodes;
	if (!call->step.parts.count && call->step.why_only_timed)
		leave_unread(nodes, call->step.why_only_timed);
	else if (call->nodes && choose_nodes(info, call))
		disposition = measure(nodes, info, call);
	context_leave();
	return disposition;
}

void nodes_exit(struct nodes *nodes, struct call *call)
{
	for (size_t i = 0; i < call->step.parts.count; i++) {
		struct step *part = &call->step.parts.items[i];

		if (!call_result(call) && call->disposition == MEASURED_BY_NODE)
			window_add_node(nodes->window, part,
					part->kernel ? &call->nodes[i].launch : NULL);
		if (!call_result(call) || !part->kernel)
			continue;
		if (is_chosen(call, i))
			filter_take_back();
		if (call->disposition == TIMED_BY_NODE)
			timed_launches_cancel(key_of(call, i));
	}
	if (call->disposition == MEASURED_BY_NODE)
		window_end_nodes(nodes->window);
}
