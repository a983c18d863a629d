/* The sections and metrics that a session collects. */
#pragma once

#include "client/sections/choice.h"
#include "client/sections/metric_list.h"

struct selection {
	/* Of Acu__Section: copies, in which each row names one plain metric. */
	GPtrArray *sections;
	/* The library's, or NULL if there are no sections. */
	Acu__Rulebook *rules;
	/* What --metrics stands for. */
	struct metric_list named;
	/* That, and all that the sections name. */
	struct metric_list all;
};

/* Call selection_finish() whether or not it succeeds. */
bool selection_make(struct selection *selection, const struct choice *choice,
		    const struct metric_scope *scope, GError **error);
void selection_finish(struct selection *selection);
