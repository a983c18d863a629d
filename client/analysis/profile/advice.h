/* What one rule says about one launch. */
#pragma once

#include "client/code/listing.h"

struct advice {
	const Acu__Rule *rule;
	/* The shown section that the rule belongs to, or NULL. */
	const Acu__Section *section;
	char *title;
	char *evidence;
	char *next_step;
	/* The first instruction of the place that it points to, or NULL. */
	const struct instruction *place;
	/* That place's part of the launch's weight. */
	double share_pct;
	/* Why the place has no line, as a clause, or NULL. */
	const char *why_no_line;
};
