/* --page overview, as text, CSV or JSON. */
#pragma once

#include "client/analysis/overview/overview.h"
#include "client/analysis/profile/launch_reader.h"
#include "client/format/table.h"

/* Whether it is the page to show: by the options, or for a terminal and many launches. */
bool overview_is_due(FILE *out, const struct options *options, bool is_trace,
		     const struct import_criteria *rules, const struct report_source *sources,
		     size_t count);

/* A report that cannot be read gets its own error line, and the others are still printed. */
bool overview_printout_run(FILE *out, const struct options *options, bool is_trace,
			   const struct import_criteria *rules, const struct report_source *sources,
			   size_t count);

void overview_append_text(GString *text, const struct overview *overview, enum grouping grouping);

/* These add members to an open object: all but the rows, and a list of rows. */
void overview_put_findings(struct json_writer *json, const struct overview *overview);
void overview_put_rows(struct json_writer *json, const char *key, const struct overview *overview,
		       enum grouping grouping, bool has_members);

void overview_append_csv(GString *text, const struct overview *overview, enum grouping grouping);
