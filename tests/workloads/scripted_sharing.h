/* The calls of scripted.c that make replay unsafe. Only the driver double accepts their arguments.
 */
#pragma once

#include <cuda.h>

#include "tests/workloads/script.h"

#define CHECK(call) check(#call, call)

static inline void check(const char *call, CUresult result)
{
	if (result)
		script_fail(call, result);
}

/* Makes the call so named, without "cu". Those that share an allocation share this one. */
void sharing_call(const char *name, CUdeviceptr address, size_t bytes);

/* Memory that has come through the call so named. 0 if that is none of them. */
CUdeviceptr sharing_obtain(const char *name, size_t bytes);
