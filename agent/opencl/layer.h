#pragma once

#include <CL/cl_layer.h>
#include <stdbool.h>

/* The layers and the driver below us. */
extern cl_icd_dispatch next;

/* Answers an info query the way the OpenCL specification asks. */
cl_int layer_answer(const void *answer, size_t answer_size, size_t size, void *value,
		    size_t *size_out);
