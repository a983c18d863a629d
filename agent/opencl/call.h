/* A call of the program, and the way down to the runtime. */
#pragma once

#include <CL/cl_layer.h>
#include <stdbool.h>

#include "agent/session/launch.h"

/*
 * Every OpenCL call takes and returns only integers and pointers, at most 14. The Linux calling
 * conventions give each a whole word and leave the stack to the caller, so one type serves all.
 */
#define WORD_COUNT 14
#define WORDS(X) \
	X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13)
#define PARAMETER(place) uintptr_t word##place

typedef uintptr_t (*any_call)(WORDS(PARAMETER));

enum role {
	PLAIN,
	/* What programs do after their last wait. */
	CLEANUP,
	WAIT,
	POLL,
	NEW_CONTEXT,
	NEW_MEMORY,
	/* These enqueue a command, whose wait list comes before its event. */
	COPY,
	BOX_COPY,
	FILL,
	/* These run kernels. */
	RANGE_KERNEL,
	TASK,
	NATIVE_KERNEL,
	COMMAND_BUFFER,
};

/* Places count arguments from 0, which itself means "none". */
struct call_rule {
	const char *name;
	enum role role;
	unsigned event_place;
	/* The command's name, where no kernel gives it one. */
	const char *command;
	unsigned size_place;
	unsigned blocking_place;
};

/* A kernel in a command buffer. */
struct recorded_kernel {
	char *name;
	/* NULL for the queue that the buffer runs on. */
	cl_command_queue queue;
	/* Its shape and resources. */
	struct launch launch;
};

struct call {
	const struct call_rule *rule;
	any_call below;
	uintptr_t words[WORD_COUNT];
	/* For calls that enqueue a command. */
	cl_command_queue queue;
	const struct recorded_kernel *kernels;
	size_t kernel_count;
	/* What the runtime returned, and left in errno. */
	uintptr_t result;
	int error_number;
};

/* The layers and the driver below us. */
extern cl_icd_dispatch next;

/*
 * How many hooks this thread is inside. A signal handler that runs there may find our locks, or the
 * runtime's, held by its own thread.
 */
extern _Thread_local volatile unsigned hook_depth;
/* This thread is running an event callback of the program. */
extern _Thread_local bool is_in_callback;

void call_pass_on(struct call *call);

/* The same for a command. Returns a reference of our own to its event, or NULL if it failed. */
cl_event call_enqueue(struct call *call);

/* Enqueues a marker that waits for all that the command will wait for. NULL on failure. */
cl_event call_enqueue_marker(const struct call *call);

/* The status that a call has polled, or NULL. */
const cl_int *call_polled_status(const struct call *call);

/* Answers an info query the way the OpenCL specification asks. */
cl_int call_answer(const void *answer, size_t answer_size, size_t size, void *value,
		   size_t *size_out);
