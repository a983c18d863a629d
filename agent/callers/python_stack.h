/* The calling thread's Python frames. */
#pragma once

#include "agent/callers/description.h"

/* Of more, the innermost are kept. */
#define MODULE_DEPTH_MAX 32

/* Whose a file is. A launch gets the innermost line of the first kind that the stack has. */
enum authorship {
	BY_USER,
	/* Typed at a prompt, or given to exec() or -c. */
	BY_TYPING,
	BY_PACKAGE,
	/* PyTorch and its like, the code that they generate, and the standard library. */
	BY_FRAMEWORK,
	BY_NOBODY,
};

/* Valid until the thread returns to Python. */
struct python_stack {
	enum authorship authorship;
	const char *code;
	int line;
	/* The instances of torch.nn.Module that are being called, from the innermost. */
	const char *modules[MODULE_DEPTH_MAX];
	size_t module_count;
};

/* The innermost frame, or NULL. */
const char *python_stack_top(void);

/* Reads the frames within `outer`, or all for NULL. */
void python_stack_read(struct python_stack *stack, const char *outer);

/* Adds the file, the line and the function. */
void python_stack_describe_line(const struct python_stack *stack, struct description *description);
