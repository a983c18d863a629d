/* Applies a report's rules, or the installed ones, to its launches. */
#pragma once

#include "client/code/listing.h"
#include "client/sections/library.h"

struct advice {
	const Acu__Rule *rule;
	/* The shown section that the rule belongs to, or NULL. */
	const Acu__Section *section;
	char *title;
	char *evidence;
	char *next_step;
	/* The first instruction of the place that it points to, or NULL. */
	const struct instruction *place;
	/* The one of the greatest weight there. */
	const struct instruction *worst;
	/* That place's part of the launch's weight. */
	double share_pct;
	/* Why the place has no line, as a clause, or NULL. */
	const char *why_no_line;
};

struct advisor;

/*
 * A report's own rules count unless the library has folders of the user's. If `library` is NULL, it
 * is read once a report has no rules.
 */
struct advisor *advisor_create(const struct section_library *library);
void advisor_destroy(struct advisor *advisor);

/* Call it before a report is closed. */
void advisor_forget_report(struct advisor *advisor);

/*
 * Of struct advice, in the order of the rules; valid as long as the view and until the next call.
 * `sections` holds each Acu__Section that is shown. There is no advice without one.
 */
const GArray *advisor_advise(struct advisor *advisor, const struct kernel_view *view,
			     const GPtrArray *sections);

/* Of Acu__Rule: those that the last launch had the values for, and that did not hold. */
const GPtrArray *advisor_list_refuted(const struct advisor *advisor);
