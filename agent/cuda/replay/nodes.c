#include "agent/cuda/replay/nodes.h"

#include "agent/cuda/replay/hazard.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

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
	counters_release(&measurement->counters);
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
	struct measurement *measurement = nodes->window->measurement;
	const struct measurement_plan plan = { info->context, COUNT_KERNELS, FIRST_RUN_UNCOUNTED,
					       .watches_host = true };
	enum reason why = NO_REASON;

	window_close(nodes->window);
	if (info->context->device->plan->passes &&
	    !(why = why_not_replayed(info->context, &call->step)) &&
	    !(why = measurement_open(measurement, plan, &call->step))) {
		watchdog_arm(&measurement->watchdog,
			     (struct watched_work){ info->function->id, .unit = ACU__UNIT__GRAPH },
			     0);
		nodes->started_ns = clock_now_ns();
		return MEASURED_BY_NODE;
	}
	time_nodes(measurement, call, why);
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
	call_lock_wait_for_other_calls(&info->program->lock);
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

static bool issue_parts(const struct nodes *nodes, size_t first, size_t end)
{
	struct measurement *measurement = nodes->window->measurement;

	for (size_t i = first; i < end; i++) {
		const struct step *part = &nodes->call->step.parts.items[i];

		if (part->kernel)
			watchdog_arm(&measurement->watchdog,
				     (struct watched_work){ part->kernel->function->id,
							    ACU__UNIT__KERNEL, .is_node = true },
				     nodes->expected_ns);
		if (!measurement_issue(measurement, part))
			return false;
	}
	return !api.cuStreamSynchronize(measurement->plan.context->stream);
}

static bool issue_earlier(void *owner)
{
	const struct nodes *nodes = owner;

	return issue_parts(nodes, 0, nodes->first);
}

static bool issue_batch(void *owner)
{
	const struct nodes *nodes = owner;

	return issue_parts(nodes, nodes->first, nodes->end);
}

static bool issue_later(void *owner)
{
	const struct nodes *nodes = owner;

	return issue_parts(nodes, nodes->end, nodes->call->step.parts.count);
}

/* From the next chosen node to the last that the counters can hold with it. */
static bool add_next_batch(void *owner)
{
	struct nodes *nodes = owner;
	struct measurement *measurement = nodes->window->measurement;
	struct call *call = nodes->call;
	unsigned room = call_result(call) ? 0 : measurement->counters.capacity;

	if (!nodes->end)
		nodes->expected_ns = clock_now_ns() - nodes->started_ns;
	while (nodes->end < call->step.parts.count && !is_chosen(call, nodes->end))
		nodes->end++;
	nodes->first = nodes->end;
	for (size_t i = nodes->first; room && i < call->step.parts.count; i++) {
		room -= call->step.parts.items[i].kernel != NULL;
		if (is_chosen(call, i))
			nodes->end = i + 1;
	}
	for (size_t i = nodes->first; i < nodes->end; i++)
		if (call->step.parts.items[i].kernel)
			measurement_add_launch(measurement, &call->nodes[i].launch);
	return nodes->end > nodes->first;
}

void nodes_exit(struct nodes *nodes, struct call *call)
{
	for (size_t i = 0; call_result(call) && i < call->step.parts.count; i++) {
		if (is_chosen(call, i))
			filter_take_back();
		if (call->disposition == TIMED_BY_NODE && call->step.parts.items[i].kernel)
			timed_launches_cancel(key_of(call, i));
	}
	if (call->disposition != MEASURED_BY_NODE)
		return;
	nodes->call = call;
	nodes->end = 0;
	measurement_close(nodes->window->measurement,
			  &(struct replay){ nodes, .add_next_launches = add_next_batch,
					    .issue = issue_batch, .lead_in = issue_earlier,
					    .lead_out = issue_later });
}
