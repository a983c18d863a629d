/* What explains a kernel's change: its advice, and the accesses that it wastes. */
#pragma once

#include "client/report/report.h"

enum waste {
	WASTE_SECTORS,
	WASTE_CONFLICTS,
	WASTE_COUNT
};

/* Of the launches of one kernel and shape. */
struct findings;

struct findings *findings_create(void);
void findings_destroy(void *findings);

/* The view must have its advice. `refuted` is by advisor_list_refuted(). */
void findings_add(struct findings *findings, const struct kernel_view *view,
		  const GPtrArray *refuted);

/*
 * "TITLE [RULE]" for each fault that most launches in `findings` have, and few in `other`. For
 * g_ptr_array_unref(). It is empty if either is NULL. A rule that `other` had no values for is left
 * out.
 */
GPtrArray *findings_beyond(const struct findings *findings, const struct findings *other);

/* The mean of a launch. `findings` may be NULL. `count` is of the launches behind it. */
struct metric_value findings_waste(const struct findings *findings, enum waste waste,
				   uint64_t *count);
