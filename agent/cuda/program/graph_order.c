#include "agent/cuda/program/graph_order.h"

#include <stdlib.h>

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

CUgraphNode *graph_nodes_in_order(CUgraph handle, size_t *count)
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
