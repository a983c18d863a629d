/* The kernels of one batch of a trace, summed by card and demangled name. */
#pragma once

#include <glib.h>

#include "monitoring.pb-c.h"
#include "trace.pb-c.h"

/*
 * The batch must be sound. `cards` has the card of each of its devices.
 * Returns an array of Acu__KernelTotal, for g_ptr_array_unref().
 */
GPtrArray *dispatch_sums_of(const Acu__TraceBatch *batch, const unsigned *cards);
