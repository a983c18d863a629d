/* Says why no launch was profiled, and which option would change that. */
#pragma once

#include "client/cli/options.h"
#include "session.pb-c.h"

/* `grant` is NULL if it is known that the agent was not kept from the program. */
void explain_empty_result(const struct options *options, const Acu__Filter *rules,
			  const Acu__SessionGrant *grant, const Acu__FilterStats *tally);
void explain_empty_trace(const struct options *options, const Acu__Settings *settings,
			 const Acu__SessionGrant *grant);

/* Under --top. `names` are those of the kernels on the chosen devices. */
void explain_empty_ranking(const GPtrArray *names);
