/*
 * The program's executable graphs. The driver does not tell what one holds, so a copy of the graph
 * that it was made from is kept in step with it.
 */
#pragma once

#include "agent/base/vector.h"
#include "agent/cuda/driver/calls.h"

struct graph {
	CUgraphExec executable;
	/* NULL if the driver would not make one, or it has fallen out of step. */
	CUgraph copy;
	/* Nodes of the copy. */
	VECTOR(CUgraphNode) disabled;
	/* A node was disabled that the copy could not be told of. */
	bool has_unknown_disabled;
};

/* Ends with a rule that has no name. */
extern const struct call_rule graph_call_rules[];

/* Lasts until the next call that makes or destroys a graph. NULL if it is unknown. */
struct graph *graph_find(const struct program *program, CUgraphExec executable);

bool graph_is_disabled(const struct graph *graph, CUgraphNode node);

/* Whether launches of graphs are looked at. */
bool graph_profiling_is_on(const struct program *program);
