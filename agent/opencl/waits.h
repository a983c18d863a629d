/* The calls by which a program learns that commands have finished. */
#pragma once

#include <stdint.h>

#include "agent/opencl/layer.h"

/* Goes around the hooks that are there already. `on_waited` runs before such a call returns. */
void waits_install(cl_icd_dispatch *hooks, void (*on_waited)(void));

/* For the arguments of a clGetEventInfo() that has succeeded: the status, or NULL if not asked. */
const cl_int *waits_polled_status(const uintptr_t *words);
