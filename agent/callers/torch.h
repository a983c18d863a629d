/*
 * PyTorch's RecordFunction callbacks, from C. No header is needed: where the fields lie is found by
 * looking at blank objects of the library that the program has loaded.
 */
#pragma once

#include "agent/callers/description.h"

#define SHAPE_WORDS_MAX 48

/* The tensors among an operator's arguments: for each its type, its rank and its sizes. */
struct shapes {
	size_t count;
	int64_t words[SHAPE_WORDS_MAX];
	bool has_more;
};

/* Valid during the call that it is passed to. */
struct torch_call {
	const void *record;
	const char *name;
	/* It is a node of the backward graph. */
	bool is_backward;
	/* Equal for a node and the forward call that made it; 0 if there is none. Below 2^52. */
	uint64_t node;
};

struct torch_observer {
	void (*begin)(const struct torch_call *call);
	void (*end)(const void *record);
};

/*
 * Calls the observer on every thread from now on, if the program has loaded PyTorch, or tells the
 * user why it cannot. Cheap if no library has been loaded since last time.
 */
void torch_observe(const struct torch_observer *observer);

/* Calls that have begun still end. */
void torch_stop_observing(void);

void torch_read_shapes(const struct torch_call *call, struct shapes *shapes);
void torch_describe_shapes(const struct shapes *shapes, struct description *description);
