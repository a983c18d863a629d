#pragma once

#include <CL/cl_layer.h>
#include <stdbool.h>

/* The layers and the driver below us. */
extern cl_icd_dispatch next;

/*
 * How many hooks this thread is inside. A signal handler that runs there may find our locks, or the
 * runtime's, held by its own thread.
 */
extern _Thread_local volatile unsigned hook_depth;

/* Answers an info query the way the OpenCL specification asks. */
cl_int layer_answer(const void *answer, size_t answer_size, size_t size, void *value,
		    size_t *size_out);
