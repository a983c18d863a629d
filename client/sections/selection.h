/* The sections and metrics that the command line asks for. */
#pragma once

#include "client/options.h"
#include "client/sections/library.h"

struct selection {
	/* Of Acu__Section, owned by the library. */
	GPtrArray *sections;
	/* The names asked for with --metrics. */
	GPtrArray *named_metrics;
	/* Those and the sections' own, each once. */
	GPtrArray *metrics;
};

/* Call selection_finish() whether or not it succeeds. */
bool selection_make(struct selection *selection, const struct options *options,
		    const struct section_library *library, GError **error);
void selection_finish(struct selection *selection);
