/* The section files and metric definitions that acu can find. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "sections.pb-c.h"

struct section_file {
	char *path;
	Acu__Section *section;
};

struct section_library {
	/* Of struct section_file, in display order. */
	GPtrArray *sections;
	/* Of Acu__MetricDefinition. */
	GPtrArray *definitions;
	GPtrArray *definition_files;
};

/* A broken file gets a notice and is left out. Call section_library_finish() in any case. */
bool section_library_load(struct section_library *library, GError **error);
void section_library_finish(struct section_library *library);
