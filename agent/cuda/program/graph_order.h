#pragma once

#include "agent/cuda/driver/api.h"

/* Every node comes after those that it depends on. The caller frees the list. NULL on failure. */
CUgraphNode *graph_nodes_in_order(CUgraph handle, size_t *count);
