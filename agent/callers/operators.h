/* The operators that one thread is inside, and the forward calls that made the nodes of a backward
 * pass. */
#pragma once

#include "agent.pb-c.h"
#include "agent/callers/torch.h"

/* Deeper operators are not seen, and longer names are cut. */
#define OPERATOR_DEPTH_MAX 32
#define OPERATOR_NAME_BYTES 128

struct open_operator {
	const void *record;
	char name[OPERATOR_NAME_BYTES];
	struct shapes shapes;
	uint64_t node;
	/* The engine's work on a node, which has the node's name, or the node itself. */
	bool is_backward;
	/* It is the node within that work, and so not worth naming. */
	bool is_repeat;
	/* Of backward work: the call that made the node, or NULL, and Python's frame as it began.
	 */
	const Acu__Caller *forward;
	const char *outer_frame;
	bool has_launched;
	int64_t start_ns;
};

/* Starts out zeroed. */
struct operators {
	struct open_operator stack[OPERATOR_DEPTH_MAX];
	size_t depth;
	const Acu__Caller *last_forward;
};

/* Returns NULL if the stack is full. */
struct open_operator *operators_push(struct operators *operators, const struct torch_call *call);

/* Drops what lies above the record and returns it, for the caller to pop. NULL if it is not open.
 */
struct open_operator *operators_unwind_to(struct operators *operators, const void *record);

/* Safe from any thread. A node is forgotten once about 260,000 more have been made. */
void operators_remember_forward(uint64_t node, const Acu__Caller *caller);

/* The innermost backward work, or NULL. */
const struct open_operator *operators_find_backward(const struct operators *operators);

/* Adds the names, and the forward call's. */
void operators_describe(const struct operators *operators, bool wants_shapes,
			struct description *description);
