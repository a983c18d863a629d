/* What a user may have meant by a metric name that is unknown or incomplete. */
#pragma once

#include "daemon/user/metrics/resolver.h"

/* The suffix that a stem of the catalogue is most often asked for with, or NULL. */
const char *suggestion_usual_suffix(struct counter_source *counters, const char *stem);

/*
 * For g_free(): why `name` is refused, and what would do. `culprit` is that name or one that it
 * reads, and `definition` the culprit's own, or NULL. The inputs must have counters.
 */
char *suggestion_explain(const struct resolver_inputs *inputs, const char *name,
			 const char *culprit, const Acu__MetricDefinition *definition);
