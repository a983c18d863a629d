/* The paths of PyTorch's modules, as in named_modules(). */
#pragma once

#include "agent/base/number_map.h"
#include "agent/callers/python_stack.h"

/*
 * Adds the class of the outermost module, and the attributes that lead from it to the innermost. A
 * module that is no attribute of the one that calls it goes by its class. `known` is the thread's
 * own, and its values are for free().
 */
void module_names_describe(struct number_map *known, const struct python_stack *stack,
			   struct description *description);
