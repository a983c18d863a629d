#include "agent/callers/operators.h"

#include <stdatomic.h>
#include <string.h>

#include "agent/callers/python_stack.h"

#define FORWARD_SLOTS (1 << 18)
/* Around a node, the engine also sums and reshapes the gradients that it gives. */
#define ENGINE_PREFIX "autograd::engine::evaluate_function: "

/* Pages that are never touched cost nothing. */
static struct {
	_Atomic uint64_t node;
	const Acu__Caller *_Atomic caller;
} forwards[FORWARD_SLOTS];

/* Calls that make no node carry the number of the next, so the last call with a number made it. */
void operators_remember_forward(uint64_t node, const Acu__Caller *caller)
{
	size_t slot = node % FORWARD_SLOTS;

	forwards[slot].node = 0;
	forwards[slot].caller = caller;
	forwards[slot].node = node;
}

static const Acu__Caller *find_forward(uint64_t node)
{
	size_t slot = node % FORWARD_SLOTS;
	const Acu__Caller *caller = forwards[slot].caller;

	return forwards[slot].node == node ? caller : NULL;
}

static void link_to_forward(struct operators *operators, struct open_operator *node)
{
	struct open_operator *outer = node > operators->stack ? node - 1 : NULL;

	/* AccumulateGrad has no forward call, and runs right after the node whose result it stores.
	 */
	if (node->node)
		operators->last_forward = find_forward(node->node);
	node->forward = operators->last_forward;
	node->is_repeat = outer && outer->is_backward && !strcmp(outer->name, node->name);
	if (node->is_repeat) {
		outer->forward = node->forward;
		outer->node = node->node;
	}
}

struct open_operator *operators_push(struct operators *operators, const struct torch_call *call)
{
	if (operators->depth == OPERATOR_DEPTH_MAX)
		return NULL;

	struct open_operator *pushed = &operators->stack[operators->depth++];
	bool is_engine = !strncmp(call->name, ENGINE_PREFIX, strlen(ENGINE_PREFIX));
	const char *name = call->name + is_engine * strlen(ENGINE_PREFIX);

	*(char *)mempcpy(pushed->name, name, strnlen(name, sizeof(pushed->name) - 1)) = '\0';
	pushed->record = call->record;
	pushed->node = call->node;
	pushed->is_backward = is_engine || call->is_backward;
	pushed->is_repeat = pushed->has_launched = false;
	pushed->forward = NULL;
	pushed->outer_frame = pushed->is_backward ? python_stack_top() : NULL;
	torch_read_shapes(call, &pushed->shapes);
	if (call->is_backward)
		link_to_forward(operators, pushed);
	return pushed;
}

struct open_operator *operators_unwind_to(struct operators *operators, const void *record)
{
	for (size_t depth = operators->depth; depth; depth--) {
		if (operators->stack[depth - 1].record == record) {
			operators->depth = depth;
			return &operators->stack[depth - 1];
		}
	}
	return NULL;
}

const struct open_operator *operators_find_backward(const struct operators *operators)
{
	for (size_t depth = operators->depth; depth; depth--)
		if (operators->stack[depth - 1].is_backward)
			return &operators->stack[depth - 1];
	return NULL;
}

void operators_describe(const struct operators *operators, bool wants_shapes,
			struct description *description)
{
	const struct open_operator *backward = operators_find_backward(operators);
	const Acu__Caller *forward = backward ? backward->forward : NULL;

	for (size_t i = 0; i < operators->depth; i++)
		if (!operators->stack[i].is_repeat)
			description_add(description, FIELD_OPERATOR, operators->stack[i].name);
	for (size_t i = 0; forward && i < forward->n_operators; i++)
		description_add(description, FIELD_FORWARD_OPERATOR, forward->operators[i]);
	if (!wants_shapes || !operators->depth)
		return;
	description_begin(description, FIELD_SHAPES);
	torch_describe_shapes(&operators->stack[operators->depth - 1].shapes, description);
	if (forward)
		description_add(description, FIELD_FORWARD_SHAPES, forward->shapes);
}
