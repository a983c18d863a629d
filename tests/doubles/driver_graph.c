/* The driver double's graphs. Each is a chain, whose nodes it lists from the last to the first. */
#include <stdatomic.h>
#include <string.h>

#include "tests/doubles/driver_queue.h"

#define GRAPHS_MAX 64
#define NODES_MAX 64

#define CAPTURES_MAX 4

/* Also an executable one. */
struct graph {
	struct node nodes[NODES_MAX];
	size_t count;
};

static struct graph graphs[GRAPHS_MAX];
static size_t graph_count;
static struct capture {
	CUstream stream;
	struct graph *graph;
	cuuint64_t id;
	atomic_bool is_spoilt;
} captures[CAPTURES_MAX];

/* NULL stands for a free place. */
static struct capture *capture_of(CUstream stream)
{
	for (size_t i = 0; i < CAPTURES_MAX; i++)
		if (captures[i].stream == stream)
			return &captures[i];
	return NULL;
}

static struct graph *new_graph(void)
{
	return memset(&graphs[graph_count++ % GRAPHS_MAX], 0, sizeof(struct graph));
}

static void announce(CUpti_CallbackId id, struct node *node, const struct node *original)
{
	trace_resource(id, NULL,
		       &(CUpti_GraphData){ .node = (CUgraphNode)node,
					   .originalNode = (CUgraphNode)original,
					   .nodeType = node->type });
}

static void number_node(struct node *node)
{
	static uint64_t last_id;

	node->id = ++last_id;
	announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, NULL);
}

static struct graph *clone(CUgraph handle)
{
	const struct graph *original = (struct graph *)handle;
	struct graph *copy = new_graph();

	*copy = *original;
	for (size_t i = 0; i < copy->count; i++) {
		copy->nodes[i].original = &original->nodes[i];
		number_node(&copy->nodes[i]);
		announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &copy->nodes[i],
			 &original->nodes[i]);
	}
	return copy;
}

static struct node *find_in_clone(void *graph, CUgraphNode original)
{
	struct graph *copy = graph;

	for (size_t i = 0; i < copy->count; i++)
		if (copy->nodes[i].original == (struct node *)original)
			return &copy->nodes[i];
	return NULL;
}

bool graph_capture(CUstream stream, struct node node)
{
	if (!stream || !capture_of(stream))
		return false;

	struct graph *captured = capture_of(stream)->graph;
	captured->nodes[captured->count % NODES_MAX] = node;
	number_node(&captured->nodes[captured->count++ % NODES_MAX]);
	return true;
}

void graph_spoil_capture(void)
{
	for (size_t i = 0; i < CAPTURES_MAX; i++)
		captures[i].is_spoilt = true;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
	static _Atomic cuuint64_t last_id;

	ENTER(cuStreamBeginCapture_v2, hStream, mode);
	*capture_of(NULL) = (struct capture){ hStream, new_graph(), .id = ++last_id };
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
	*captureStatus = hStream && capture_of(hStream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
							: CU_STREAM_CAPTURE_STATUS_NONE;
	return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
				   cuuint64_t *id_out, CUgraph *graph_out,
				   const CUgraphNode **dependencies_out,
				   const CUgraphEdgeData **edgeData_out,
				   size_t *numDependencies_out)
{
	if (graph_out || dependencies_out || edgeData_out || numDependencies_out)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (hStream && capture_of(hStream))
		*id_out = capture_of(hStream)->id;
	return cuStreamIsCapturing(hStream, captureStatus_out);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
	ENTER(cuStreamEndCapture, hStream, phGraph);

	struct capture *capture = hStream ? capture_of(hStream) : NULL;
	if (!capture)
		return LEAVE(CUDA_ERROR_ILLEGAL_STATE);

	bool is_spoilt = capture->is_spoilt;
	*phGraph = (CUgraph)capture->graph;
	capture->stream = NULL;
	return LEAVE(is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
}

CUresult cuGraphClone(CUgraph *phGraphClone, CUgraph originalGraph)
{
	*phGraphClone = (CUgraph)clone(originalGraph);
	return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
	((struct graph *)hGraph)->count = 0;
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *phNode, CUgraphNode hOriginalNode,
				CUgraph hClonedGraph)
{
	*phNode = (CUgraphNode)find_in_clone(hClonedGraph, hOriginalNode);
	return *phNode ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
	struct graph *graph = (struct graph *)hGraph;

	for (size_t i = 0; nodes && i < graph->count && i < *numNodes; i++)
		nodes[i] = (CUgraphNode)&graph->nodes[graph->count - 1 - i];
	*numNodes = graph->count;
	return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
			    CUgraphEdgeData *edgeData, size_t *numEdges)
{
	struct graph *graph = (struct graph *)hGraph;
	(void)edgeData;

	*numEdges = graph->count ? graph->count - 1 : 0;
	for (size_t i = 0; from && i < *numEdges; i++) {
		from[i] = (CUgraphNode)&graph->nodes[i];
		to[i] = (CUgraphNode)&graph->nodes[i + 1];
	}
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
	*type = ((struct node *)hNode)->type;
	return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
	struct node *node = (struct node *)hNode;

	node->argument_pointers[0] = &node->arguments[0];
	node->argument_pointers[1] = &node->arguments[1];
	*nodeParams = (CUDA_KERNEL_NODE_PARAMS){ (CUfunction)node->kernel,
						 node->blocks,
						 1,
						 1,
						 node->threads,
						 1,
						 1,
						 .kernelParams = node->argument_pointers };
	return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
	struct node *node = (struct node *)hNode;

	node->blocks = nodeParams->gridDimX;
	node_take_arguments(node, nodeParams->kernelParams, nodeParams->extra);
	return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
				       CUkernelNodeAttrValue *value_out)
{
	(void)hNode, (void)attr;
	memset(value_out, 0, sizeof(*value_out));
	return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS *nodeParams)
{
	*nodeParams = ((struct node *)hNode)->fill;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
	ENTER(cuGraphInstantiateWithFlags, phGraphExec, hGraph, flags);
	*phGraphExec = (CUgraphExec)clone(hGraph);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
	ENTER(cuGraphExecDestroy, hGraphExec);
	return LEAVE(cuGraphDestroy((CUgraph)hGraphExec));
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
			   CUgraphExecUpdateResultInfo *resultInfo)
{
	ENTER(cuGraphExecUpdate_v2, hGraphExec, hGraph, resultInfo);

	struct graph *executable = (struct graph *)hGraphExec, before = *executable;
	*executable = *(struct graph *)hGraph;
	/* Its nodes still go by the handles of the graph that it was made from, and stay disabled.
	 */
	for (size_t i = 0; i < before.count && i < executable->count; i++) {
		executable->nodes[i].original = before.nodes[i].original;
		executable->nodes[i].is_disabled = before.nodes[i].is_disabled;
	}
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
					const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
	ENTER(cuGraphExecKernelNodeSetParams_v2, hGraphExec, hNode, nodeParams);
	return LEAVE(cuGraphKernelNodeSetParams((CUgraphNode)find_in_clone(hGraphExec, hNode),
						nodeParams));
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
	(void)flags;
	*phGraph = (CUgraph)new_graph();
	return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *phGraphNode, CUgraph hGraph,
				  const CUgraphNode *dependencies, size_t numDependencies,
				  CUgraph childGraph)
{
	struct graph *graph = (struct graph *)hGraph;
	struct node *node = &graph->nodes[graph->count++ % NODES_MAX];
	(void)dependencies, (void)numDependencies;

	*node = (struct node){ CU_GRAPH_NODE_TYPE_GRAPH, .child = (CUgraph)clone(childGraph) };
	number_node(node);
	*phGraphNode = (CUgraphNode)node;
	return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode hNode, CUgraph *phGraph)
{
	*phGraph = ((struct node *)hNode)->child;
	return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphNodeSetParams(CUgraphNode hNode, CUgraphNodeParams *nodeParams)
{
	if (nodeParams->type != CU_GRAPH_NODE_TYPE_GRAPH)
		return CUDA_ERROR_NOT_SUPPORTED;
	((struct node *)hNode)->child = (CUgraph)clone(nodeParams->graph.graph);
	return CUDA_SUCCESS;
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
					    CUgraph childGraph)
{
	ENTER(cuGraphExecChildGraphNodeSetParams, hGraphExec, hNode, childGraph);
	find_in_clone(hGraphExec, hNode)->child = (CUgraph)clone(childGraph);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled)
{
	ENTER(cuGraphNodeSetEnabled, hGraphExec, hNode, isEnabled);
	find_in_clone(hGraphExec, hNode)->is_disabled = !isEnabled;
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream)
{
	(void)hStream;
	return hGraphExec ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
	const struct graph *graph = (struct graph *)hGraphExec;

	/* A child is its parent's only node. */
	if (graph->nodes->child)
		graph = (struct graph *)graph->nodes->child;
	ENTER(cuGraphLaunch, hGraphExec, hStream);
	CUresult result = context_status();
	for (size_t i = 0; !result && i < graph->count; i++)
		if (!graph->nodes[i].is_disabled)
			result = queue_add(hStream,
					   (struct work){ graph->nodes[i], .is_in_graph = true });
	return LEAVE(result);
}

/* No capture here makes the nodes that these are for. */
#define REFUSED(name, type, parameter)                                  \
	CUresult name(CUgraphNode hNode, __typeof__(type) *(parameter)) \
	{                                                               \
		(void)hNode, (void)(parameter);                         \
		return CUDA_ERROR_INVALID_VALUE;                        \
	}

REFUSED(cuGraphMemcpyNodeGetParams, CUDA_MEMCPY3D, nodeParams)
REFUSED(cuGraphMemcpyNodeSetParams, const CUDA_MEMCPY3D, nodeParams)
REFUSED(cuGraphMemsetNodeSetParams, const CUDA_MEMSET_NODE_PARAMS, nodeParams)
