#include "agent/cuda/program/graph_steps.h"

#include "agent/cuda/program/graph.h"
#include "agent/cuda/program/graph_order.h"

#define CHILD_DEPTH_MAX 16

struct reader {
	const struct graph *graph;
	CUcontext context;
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
	CUlaunchAttributeValue cooperation = { 0 };
	CUDA_KERNEL_NODE_PARAMS launch = { 0 };
	struct step part;

	if (api.cuGraphKernelNodeGetParams(node, &launch) ||
	    (launch.ctx && launch.ctx != reader->context))
		return false;
	api.cuGraphKernelNodeGetAttribute(node, cluster.id, &cluster.value);
	api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperation);

	const struct launch_request request = {
		.handle = launch.func ? launch.func : (CUfunction)launch.kern,
		.config = { launch.gridDimX, launch.gridDimY, launch.gridDimZ, launch.blockDimX,
			    launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes,
			    reader->step->config.hStream, &cluster,
			    cluster.value.clusterDim.x != 0 },
		.is_cooperative = cooperation.cooperative,
		.parameters = launch.kernelParams,
		.extra = launch.extra,
	};
	struct kernel *kernel = kernel_notice(reader->context, request.handle);
	return kernel && kernel_inspect(kernel, NULL) &&
	       step_from_launch(&part, kernel, &request) && add_part(reader, part);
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
		reader->step->why_only_timed = "its graph has a host function, an event or a wait "
					       "in it, so it is only timed";
		return type != CU_GRAPH_NODE_TYPE_CONDITIONAL;
	}
}

static bool read_graph(const struct reader *reader, CUgraph handle, unsigned depth)
{
	size_t count;
	CUgraphNode *nodes = graph_nodes_in_order(handle, &count);
	bool is_read = nodes != NULL;

	for (size_t i = 0; is_read && i < count; i++)
		is_read = graph_is_disabled(reader->graph, nodes[i]) ||
			  read_node(reader, nodes[i], depth);
	free(nodes);
	return is_read;
}
/* NOLINTEND(misc-no-recursion) */

void graph_steps_read(struct step *step, CUcontext context, const struct launch_request *request)
{
	const struct reader reader = { graph_find(request->graph), context, step };
	const struct step blank = { CALL_LAUNCH_GRAPH, .graph = request->graph,
				    .config.hStream = request->config.hStream };

	*step = blank;
	if (reader.graph && reader.graph->copy && read_graph(&reader, reader.graph->copy, 0))
		return;
	step_finish(step);
	*step = blank;
	step->why_only_timed = "its graph allocates memory, has conditions, or could not be read";
}
