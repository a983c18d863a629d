#include "agent/cuda/replay/nodes.h"

#include "agent/cuda/activity/timing.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/replay/window.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

struct node {
	struct launch launch;
	/* Unlike its kernel, this outlasts a call that gives up the gate. */
	const char *symbol;
};

/* The counters hold only so many launches, so a large graph is measured in stretches. */
static struct {
	const struct step *graph;
	size_t first;
	size_t end;
	int64_t started_ns;
	int64_t expected_ns;
} stretch;

static bool is_chosen(const struct pending_call *pending, size_t index)
{
	return pending->step.parts.items[index].kernel &&
	       !pending->nodes[index].launch.is_unprofiled;
}

static bool choose_nodes(const struct sighting *seen, struct pending_call *pending)
{
	bool has_any = false;

	for (size_t i = 0; i < pending->step.parts.count; i++) {
		const struct step *part = &pending->step.parts.items[i];
		struct sighting node = *seen;

		if (!part->kernel)
			continue;
		pending->nodes[i].symbol = part->kernel->function->symbol;
		node.kernel = part->kernel;
		node.function = part->kernel->function;
		node.request.config = part->config;
		if (sighting_passes_filter(&node, &pending->nodes[i].launch))
			sighting_describe(&node, &pending->nodes[i].launch);
		else
			pending->nodes[i].launch.is_unprofiled = true;
		has_any |= is_chosen(pending, i);
	}
	return has_any;
}

static const char *why_not_replayed(const struct context *context, const struct step *graph)
{
	const char *why = hazard_of_measuring(graph);

	for (size_t i = 0; !why && i < graph->parts.count; i++)
		if (graph->parts.items[i].is_strided)
			why = "its graph has a strided fill or copy, which cannot be replayed node "
			      "by node";
	if (!why && context->device->reaches_pageable_memory)
		why = "nodes are not replayed on a GPU that can reach ordinary host memory";
	if (why || (why = sighting_why_no_counters()))
		return why;
	return hazard_of_step(context, graph);
}

static uint64_t key_of(const struct pending_call *pending, size_t index, uint32_t correlation_id)
{
	const struct node *node = &pending->nodes[index];

	return timing_node_key(correlation_id, node->symbol, node->launch.grid, node->launch.block);
}

static void time_nodes(struct pending_call *pending, uint32_t correlation_id, const char *why)
{
	counters_release();
	if (settings->flush_caches)
		link_note_warm_caches(
			"the nodes of a graph that is only timed run without a pause");
	for (size_t i = 0; i < pending->step.parts.count; i++) {
		struct launch *launch = &pending->nodes[i].launch;

		if (!pending->step.parts.items[i].kernel)
			continue;
		launch->missing_reason = why;
		if (!timing_add(key_of(pending, i, correlation_id), launch) &&
		    !launch->is_unprofiled) {
			link_note_loss(
				"Some nodes of graphs are not profiled: CUPTI would not time "
				"them.");
			launch->is_unprofiled = true;
			filter_take_back();
		}
	}
}

static enum disposition measure(const struct sighting *seen, struct pending_call *pending)
{
	const struct round_plan plan = { seen->context, COUNT_KERNELS, FIRST_RUN_UNCOUNTED,
					 &pending->step, .watches_host = true };
	const char *why = NULL;

	window_close();
	if (seen->context->device->plan->passes &&
	    !(why = why_not_replayed(seen->context, &pending->step)) &&
	    !(why = round_open(&plan))) {
		watchdog_arm(seen->function->id, ACU__UNIT__GRAPH, 0);
		stretch.started_ns = clock_now_ns();
		return RECORDED_NODES;
	}
	time_nodes(pending, seen->call->correlationId, why);
	return TIMED_NODES;
}

static void forget(struct pending_call *pending)
{
	step_finish(&pending->step);
	free(pending->nodes);
	pending->nodes = NULL;
}

static void explain_unread(const char *why)
{
	static bool has_said_so;

	if (!has_said_so)
		link_note_loss("The nodes of a graph launch are not profiled: %s.", why);
	has_said_so = true;
	filter_count(VERDICT_UNSUPPORTED);
}

enum disposition nodes_enter(struct sighting *seen, struct pending_call *pending)
{
	enum disposition disposition = MARKED;

	if (filter_is_spent(0))
		return MARKED;
	sighting_wait_for_other_calls();
	if (context_capture_count) {
		explain_unread("another stream was being captured");
		return MARKED;
	}
	if (!sighting_identify(seen) || !context_enter(seen->context->handle))
		return MARKED;
	sighting_to_step(seen, &pending->step);
	pending->nodes = calloc(pending->step.parts.count + 1, sizeof(*pending->nodes));
	if (!pending->step.parts.count && pending->step.why_only_timed)
		explain_unread(pending->step.why_only_timed);
	else if (pending->nodes && choose_nodes(seen, pending))
		disposition = measure(seen, pending);
	context_leave();
	if (disposition == MARKED)
		forget(pending);
	return disposition;
}

static bool issue_parts(size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct step *part = &stretch.graph->parts.items[i];

		if (part->kernel)
			watchdog_arm_for_node(part->kernel->function->id, stretch.expected_ns);
		if (!round_issue_step(part))
			return false;
	}
	return !api.cuStreamSynchronize(round_now.context->stream);
}

static bool issue_earlier(void)
{
	return issue_parts(0, stretch.first);
}

static bool issue_stretch(void)
{
	return issue_parts(stretch.first, stretch.end);
}

static bool issue_later(void)
{
	return issue_parts(stretch.end, stretch.graph->parts.count);
}

/* From one chosen node to the last that the counters can hold with it. */
static void announce_stretch(struct pending_call *pending, size_t first)
{
	const struct step *parts = pending->step.parts.items;
	unsigned room = counters_capacity();

	stretch.first = stretch.end = first;
	for (size_t i = first; room && i < pending->step.parts.count; i++) {
		room -= parts[i].kernel != NULL;
		if (is_chosen(pending, i))
			stretch.end = i + 1;
	}
	for (size_t i = first; i < stretch.end; i++)
		if (parts[i].kernel)
			round_add_launch(&pending->nodes[i].launch);
}

static void replay_nodes(struct pending_call *pending, bool has_succeeded)
{
	static const struct replay replay = { issue_stretch, issue_earlier, issue_later, NULL };
	bool is_entered = context_enter(round_now.context->handle);

	round_end_first_run();
	stretch.graph = &pending->step;
	stretch.expected_ns = clock_now_ns() - stretch.started_ns;
	stretch.end = 0;
	for (size_t i = 0; has_succeeded && i < pending->step.parts.count; i++) {
		if (i >= stretch.end && is_chosen(pending, i)) {
			announce_stretch(pending, i);
			round_report(&replay);
		}
	}
	round_close();
	if (is_entered)
		context_leave();
}

void nodes_exit(struct pending_call *pending, uint32_t correlation_id, bool has_succeeded)
{
	for (size_t i = 0; !has_succeeded && i < pending->step.parts.count; i++) {
		if (is_chosen(pending, i))
			filter_take_back();
		if (pending->disposition == TIMED_NODES && pending->step.parts.items[i].kernel)
			timed_launches_cancel(key_of(pending, i, correlation_id));
	}
	if (pending->disposition == RECORDED_NODES)
		replay_nodes(pending, has_succeeded);
	forget(pending);
}
