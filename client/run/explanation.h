/* Says why no launch was profiled, and which option would change that. */
#pragma once

#include "client/cli/options.h"
#include "session.pb-c.h"

/* What may explain that no work was seen at all. */
struct silence {
	/* NULL if it is known that the agent was not kept from the program. */
	const Acu__SessionGrant *grant;
	bool has_program_failed;
};

void explain_empty_result(const struct options *options, const Acu__Filter *rules,
			  struct silence silence, const Acu__FilterStats *tally);
void explain_empty_trace(const struct options *options, const Acu__Settings *settings,
			 struct silence silence);

/* Under --top. `names` are those of the kernels on the chosen devices. */
void explain_empty_ranking(const GPtrArray *names);
