/* Prints reports the way the command line asks. */
#pragma once

#include "client/pages/printer.h"

struct output {
	struct printer *printer;
};

void output_init(struct output *output, const struct options *options);

/* `name` is for notices. Without one, the report is the session's own, whose notes were shown. */
bool output_print(struct output *output, FILE *report_file, const char *name, GError **error);

/* False if some of the output could not be written. */
bool output_finish(struct output *output, GError **error);
