/* What the launches of a report have in common, as members of an open object. */
#pragma once

#include "client/analysis/profile/import_filter.h"
#include "client/format/json_writer.h"

/* The conditions of the run. They are complete once the last kernel has been read. */
void report_facts_put_run(struct json_writer *json, const struct report *report);

/* The metrics and sections of one device. `rows` is the raw page of one of its launches. */
void report_facts_put_layout(struct json_writer *json, const struct kernel_view *view,
			     const GArray *rows, const struct choice *choice);
