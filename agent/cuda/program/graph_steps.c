#include "agent/cuda/program/graph_steps.h"

#include "agent/cuda/program/program.h"
#include "agent/cuda/program/work_callers.h"

#define CHILD_DEPTH_MAX 16

struct vertex {
	CUgraphNode node;
	size_t unfinished_inputs;
	/* Its edges, as a list through `next_edge`. Places count from 1, and 0 ends the list. */
	size_t first_edge;
};

struct topology {
	size_t node_count;
	size_t edge_count;
	CUgraphNode *nodes;
	CUgraphNode *from;
	CUgraphNode *to;
	CUgraphEdgeData *edge_data;
	struct vertex *vertices;
	size_t *next_edge;
};

static int compare_vertices(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct vertex *)left)->node;
	uintptr_t b = (uintptr_t)((const struct vertex *)right)->node;

	return (a > b) - (a < b);
}

static struct vertex *vertex_of(const struct topology *graph, CUgraphNode node)
{
	return bsearch(&(struct vertex){ .node = node }, graph->vertices, graph->node_count,
		       sizeof(struct vertex), compare_vertices);
}

static bool fetch_topology(struct topology *graph, CUgraph handle)
{
	if (api.cuGraphGetNodes(handle, NULL, &graph->node_count) ||
	    api.cuGraphGetEdges_v2(handle, NULL, NULL, NULL, &graph->edge_count))
		return false;
	graph->nodes = calloc(graph->node_count + 1, sizeof(*graph->nodes));
	graph->vertices = calloc(graph->node_count + 1, sizeof(*graph->vertices));
	graph->from = calloc(graph->edge_count + 1, sizeof(*graph->from));
	graph->to = calloc(graph->edge_count + 1, sizeof(*graph->to));
	graph->edge_data = calloc(graph->edge_count + 1, sizeof(*graph->edge_data));
	graph->next_edge = calloc(graph->edge_count + 1, sizeof(*graph->next_edge));
	return graph->nodes && graph->vertices && graph->from && graph->to && graph->edge_data &&
	       graph->next_edge &&
	       (!graph->node_count ||
		!api.cuGraphGetNodes(handle, graph->nodes, &graph->node_count)) &&
	       (!graph->edge_count ||
		!api.cuGraphGetEdges_v2(handle, graph->from, graph->to, graph->edge_data,
					&graph->edge_count));
}

static void sort_topology(struct topology *graph)
{
	size_t ready = 0;

	for (size_t i = 0; i < graph->node_count; i++)
		graph->vertices[i].node = graph->nodes[i];
	qsort(graph->vertices, graph->node_count, sizeof(struct vertex), compare_vertices);
	for (size_t edge = graph->edge_count; edge; edge--) {
		struct vertex *source = vertex_of(graph, graph->from[edge - 1]);

		vertex_of(graph, graph->to[edge - 1])->unfinished_inputs++;
		graph->next_edge[edge] = source->first_edge;
		source->first_edge = edge;
	}
	for (size_t i = 0; i < graph->node_count; i++)
		if (!vertex_of(graph, graph->nodes[i])->unfinished_inputs)
			graph->nodes[ready++] = graph->nodes[i];
	for (size_t i = 0; i < ready; i++)
		for (size_t edge = vertex_of(graph, graph->nodes[i])->first_edge; edge;
		     edge = graph->next_edge[edge])
			if (!--vertex_of(graph, graph->to[edge - 1])->unfinished_inputs)
				graph->nodes[ready++] = graph->to[edge - 1];
}

/* Every node comes after those that it depends on. The caller frees the list. NULL on failure. */
static CUgraphNode *nodes_in_order(CUgraph handle, size_t *count)
{
	struct topology graph = { 0 };

	if (fetch_topology(&graph, handle)) {
		sort_topology(&graph);
	} else {
		free(graph.nodes);
		graph.nodes = NULL;
	}
	free(graph.vertices);
	free(graph.from);
	free(graph.to);
	free(graph.edge_data);
	free(graph.next_edge);
	*count = graph.node_count;
	return graph.nodes;
}

struct reader {
	const struct graph *graph;
	const struct context *context;
	struct step *step;
};

static bool add_part(const struct reader *reader, struct step part)
{
	if (vector_push(&reader->step->parts, part))
		return true;
	step_finish(&part);
	return false;
}

static bool read_launch(const struct reader *reader, CUgraphNode node)
{
	CUlaunchAttribute cluster = { .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION };
	CUlaunchAttributeValue cooperation = { 0 }, policy = { 0 };
	CUDA_KERNEL_NODE_PARAMS launch = { 0 };
	struct step part;

	if (api.cuGraphKernelNodeGetParams(node, &launch) ||
	    (launch.ctx && launch.ctx != reader->context->handle))
		return false;
	api.cuGraphKernelNodeGetAttribute(node, cluster.id, &cluster.value);
	api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperation);
	api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &policy);

	const struct launch_request request = {
		.handle = launch.func ? launch.func : (CUfunction)launch.kern,
		.config = { launch.gridDimX, launch.gridDimY, launch.gridDimZ, launch.blockDimX,
			    launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes,
			    reader->step->config.hStream, &cluster,
			    cluster.value.clusterDim.x != 0 },
		.is_cooperative = cooperation.cooperative,
		.policy = &policy.accessPolicyWindow,
		.parameters = launch.kernelParams,
		.extra = launch.extra,
	};
	struct kernel *kernel =
		kernel_notice(reader->context->program, reader->context->handle, request.handle);
	if (!kernel || !kernel_inspect(reader->context->program, kernel, NULL) ||
	    !step_from_launch(&part, kernel, &request))
		return false;
	part.caller = work_callers_of_node(node);
	return add_part(reader, part);
}

static bool read_fill(const struct reader *reader, CUgraphNode node)
{
	CUDA_MEMSET_NODE_PARAMS fill;

	if (api.cuGraphMemsetNodeGetParams(node, &fill))
		return false;

	size_t skipped = fill.height > 1 ? (fill.height - 1) * fill.pitch : 0;
	return add_part(reader, (struct step){ fill.elementSize == 4   ? CALL_FILL_32
					       : fill.elementSize == 2 ? CALL_FILL_16
								       : CALL_FILL_8,
					       .to = fill.dst, .value = fill.value,
					       .bytes = skipped + fill.width * fill.elementSize,
					       .is_strided = skipped > 0 });
}

/* One end of a copy. Zero for an array, which kernels write to only through a surface. */
static CUdeviceptr start_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset)
{
	if (type == CU_MEMORYTYPE_ARRAY)
		return 0;
	return (type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device) + offset;
}

static bool read_copy(const struct reader *reader, CUgraphNode node)
{
	CUDA_MEMCPY3D copy;

	if (api.cuGraphMemcpyNodeGetParams(node, &copy))
		return false;

	struct step part = {
		CALL_COPY,
		.to = start_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice,
			       (copy.dstZ * copy.dstHeight + copy.dstY) * copy.dstPitch +
				       copy.dstXInBytes),
		.from = start_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice,
				 (copy.srcZ * copy.srcHeight + copy.srcY) * copy.srcPitch +
					 copy.srcXInBytes),
		.bytes = copy.WidthInBytes,
	};
	part.is_strided = copy.Height > 1 || copy.Depth > 1 || !part.from;
	if (part.is_strided) {
		/* Only what it writes has to be saved. */
		part.bytes += ((copy.Depth - 1) * copy.dstHeight + copy.Height - 1) * copy.dstPitch;
		part.from = 0;
	}
	return part.to && add_part(reader, part);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by CHILD_DEPTH_MAX */
static bool read_graph(const struct reader *reader, CUgraph handle, unsigned depth);

static bool read_node(const struct reader *reader, CUgraphNode node, unsigned depth)
{
	CUgraphNodeType type;
	CUgraph child;

	if (api.cuGraphNodeGetType(node, &type))
		return false;
	switch (type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return read_launch(reader, node);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return read_fill(reader, node);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return read_copy(reader, node);
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return depth < CHILD_DEPTH_MAX &&
		       !api.cuGraphChildGraphNodeGetGraph(node, &child) &&
		       read_graph(reader, child, depth + 1);
	case CU_GRAPH_NODE_TYPE_EMPTY:
		return true;
	default:
		reader->step->why_only_timed = REASON_GRAPH_WAITS;
		return type != CU_GRAPH_NODE_TYPE_CONDITIONAL;
	}
}

static bool read_graph(const struct reader *reader, CUgraph handle, unsigned depth)
{
	size_t count;
	CUgraphNode *nodes = nodes_in_order(handle, &count);
	bool is_read = nodes != NULL;

	for (size_t i = 0; is_read && i < count; i++)
		is_read = graph_is_disabled(reader->graph, nodes[i]) ||
			  read_node(reader, nodes[i], depth);
	free(nodes);
	return is_read;
}
/* NOLINTEND(misc-no-recursion) */

void graph_steps_read(struct step *step, const struct context *context,
		      const struct launch_request *request)
{
	const struct reader reader = { graph_find(context->program, request->graph), context,
				       step };
	const struct step blank = { CALL_LAUNCH_GRAPH, .graph = request->graph,
				    .config.hStream = request->config.hStream };

	*step = blank;
	if (reader.graph && reader.graph->copy && read_graph(&reader, reader.graph->copy, 0))
		return;
	step_finish(step);
	*step = blank;
	step->why_only_timed = REASON_GRAPH_UNREAD;
}
