/*
 * Joins the counter data of different passes or samples, which CUPTI leaves to the library beneath
 * it.
 */
#pragma once

#include "daemon/backends/counter_source.h"

/* For g_free(). The error is a clause that says why there is none. */
struct combiner *combiner_open(const char *cupti_path, GError **error);

/* As counter_operations.merge(). */
bool combiner_merge(const struct combiner *combiner, GByteArray *merged,
		    const struct counter_data *data, size_t launch);

/* Adds some samples of `data` to the one range of `sum`, which starts out empty. */
bool combiner_sum(const struct combiner *combiner, GByteArray *sum, const struct counter_data *data,
		  size_t first, size_t end);
