/* A launch's sections and advice: as text tables, or as CSV with a row for each metric. */
#pragma once

#include "client/format/json_writer.h"
#include "client/report/report.h"

/* For CSV, `launch` holds the first fields of each row. For text it is NULL. */
void details_append(GString *text, const char *launch, const struct kernel_view *view,
		    const GArray *groups);

/* The headings that follow those of `launch`. */
void details_append_csv_headings(GString *text);

/* A row in the place of a rule's result, unless `remark` is empty. */
void details_append_csv_remark(GString *text, const char *launch, const char *rule,
			       const char *remark);

/* The member "advice"; see docs/reference/formats.md. The web page gets more, in the device's
 * terms. */
void details_put_advice(struct json_writer *json, const struct kernel_view *view, bool is_for_web);
