#include "agent/cuda/program/graph.h"

#include <string.h>

#include "agent/cuda/program/program.h"

/* Between sessions too, since the next one may want them. */
bool graph_profiling_is_on(const struct program *program)
{
	return api.has_graphs &&
	       (!program->settings ||
		program->settings->graph_profiling != ACU__SETTINGS__GRAPH_PROFILING__NONE);
}

struct graph *graph_find(const struct program *program, CUgraphExec executable)
{
	for (size_t i = 0; i < program->graphs.count; i++)
		if (program->graphs.items[i].executable == executable)
			return &program->graphs.items[i];
	return NULL;
}

static size_t place_among_disabled(const struct graph *graph, CUgraphNode node)
{
	size_t place = 0;

	while (place < graph->disabled.count && graph->disabled.items[place] != node)
		place++;
	return place;
}

bool graph_is_disabled(const struct graph *graph, CUgraphNode node)
{
	return place_among_disabled(graph, node) < graph->disabled.count;
}

static void drop_copy(struct graph *graph)
{
	if (graph && graph->copy)
		api.cuGraphDestroy(graph->copy);
	if (graph)
		graph->copy = NULL;
}

static void forget(struct program *program, struct graph *graph)
{
	if (!graph)
		return;
	drop_copy(graph);
	free(graph->disabled.items);
	*graph = program->graphs.items[--program->graphs.count];
}

/* Every way to instantiate begins with these two parameters. */
static void after_instantiate(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphInstantiateWithFlags_params *parameters = call->functionParams;
	struct graph graph = { .executable = *parameters->phGraphExec };

	forget(program, graph_find(program, graph.executable));
	if (graph_profiling_is_on(program) && vector_reserve(&program->graphs) &&
	    !api.cuGraphClone(&graph.copy, parameters->hGraph))
		program->graphs.items[program->graphs.count++] = graph;
}

/* The remaining calls begin with the executable graph. */
static struct graph *graph_of(struct program *program, const CUpti_CallbackData *call)
{
	return graph_find(program, *(const CUgraphExec *)call->functionParams);
}

static void before_destroy(struct program *program, const CUpti_CallbackData *call)
{
	forget(program, graph_of(program, call));
}

static void after_unfollowed_change(struct program *program, const CUpti_CallbackData *call)
{
	drop_copy(graph_of(program, call));
}

static void after_update(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphExecUpdate_v2_params *parameters = call->functionParams;
	struct graph *graph = graph_of(program, call);

	drop_copy(graph);
	/* Nodes stay disabled, and nothing says which of the new graph's they are. */
	if (graph && !graph->disabled.count && !graph->has_unknown_disabled &&
	    api.cuGraphClone(&graph->copy, parameters->hGraph))
		graph->copy = NULL;
}

static void follow(struct program *program, const CUpti_CallbackData *call,
		   bool (*apply)(struct graph *graph, CUgraphNode node, const void *parameters))
{
	const cuGraphNodeSetEnabled_params *any = call->functionParams;
	struct graph *graph = graph_of(program, call);
	CUgraphNode node;

	if (graph && graph->copy &&
	    (api.cuGraphNodeFindInClone(&node, any->hNode, graph->copy) ||
	     !apply(graph, node, call->functionParams)))
		drop_copy(graph);
}

static bool set_enabled(struct graph *graph, CUgraphNode node, const void *parameters)
{
	size_t place = place_among_disabled(graph, node);
	bool was_enabled = place == graph->disabled.count;

	if (!((const cuGraphNodeSetEnabled_params *)parameters)->isEnabled)
		return !was_enabled || vector_push(&graph->disabled, node);
	if (!was_enabled)
		graph->disabled.items[place] = graph->disabled.items[--graph->disabled.count];
	return true;
}

static void after_set_enabled(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphNodeSetEnabled_params *parameters = call->functionParams;
	struct graph *graph = graph_of(program, call);

	follow(program, call, set_enabled);
	if (graph && !graph->copy && !parameters->isEnabled)
		graph->has_unknown_disabled = true;
}

/* Defines after_NAME(), which makes the same change to the copy. */
#define FOLLOW(name, call_type, field, setter)                                                  \
	static bool name(struct graph *graph, CUgraphNode node, const void *parameters)         \
	{                                                                                       \
		(void)graph;                                                                    \
		return api.setter && !api.setter(node, ((const call_type *)parameters)->field); \
	}                                                                                       \
	static void after_##name(struct program *program, const CUpti_CallbackData *call)       \
	{                                                                                       \
		follow(program, call, name);                                                    \
	}

FOLLOW(set_kernel, cuGraphExecKernelNodeSetParams_v2_params, nodeParams, cuGraphKernelNodeSetParams)
FOLLOW(set_copy, cuGraphExecMemcpyNodeSetParams_params, copyParams, cuGraphMemcpyNodeSetParams)
FOLLOW(set_fill, cuGraphExecMemsetNodeSetParams_params, memsetParams, cuGraphMemsetNodeSetParams)
FOLLOW(set_node, cuGraphExecNodeSetParams_params, nodeParams, cuGraphNodeSetParams)

/* JAX makes this change before most launches, for the kernels that it takes from libraries. */
static bool set_child(struct graph *graph, CUgraphNode node, const void *parameters)
{
	const cuGraphExecChildGraphNodeSetParams_params *call = parameters;
	CUgraphNodeParams child;
	(void)graph;

	/* The driver wants the rest of the union zeroed. */
	memset(&child, 0, sizeof(child));
	child.type = CU_GRAPH_NODE_TYPE_GRAPH;
	child.graph.graph = call->childGraph;
	return api.cuGraphNodeSetParams && !api.cuGraphNodeSetParams(node, &child);
}

static void after_set_child(struct program *program, const CUpti_CallbackData *call)
{
	follow(program, call, set_child);
}

const struct call_rule graph_call_rules[] = {
	{ "GraphInstantiate", .after = after_instantiate, .serves_timing = true },
	{ "GraphInstantiate_v2", .after = after_instantiate, .serves_timing = true },
	{ "GraphInstantiateWithFlags", .after = after_instantiate, .serves_timing = true },
	{ "GraphInstantiateWithParams", .after = after_instantiate, .serves_timing = true },
	{ "GraphExecDestroy", .before = before_destroy, .serves_timing = true },
	{ "GraphExecUpdate", .after = after_update, .serves_timing = true },
	{ "GraphExecUpdate_v2", .after = after_update, .serves_timing = true },
	{ "GraphNodeSetEnabled", .after = after_set_enabled, .serves_timing = true },
	{ "GraphExecKernelNodeSetParams_v2", .after = after_set_kernel, .serves_timing = true },
	{ "GraphExecMemcpyNodeSetParams", .after = after_set_copy, .serves_timing = true },
	{ "GraphExecMemsetNodeSetParams", .after = after_set_fill, .serves_timing = true },
	{ "GraphExecNodeSetParams", .after = after_set_node, .serves_timing = true },
	{ "GraphExecKernelNodeSetParams", .after = after_unfollowed_change, .serves_timing = true },
	{ "GraphExecChildGraphNodeSetParams", .after = after_set_child, .serves_timing = true },
	{ 0 },
};
