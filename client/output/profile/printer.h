/* The steps in which each format prints launches. They append to a text that the caller writes. */
#pragma once

#include "client/analysis/profile/launch_reader.h"
#include "client/analysis/profile/summary.h"
#include "client/output/profile/code_json.h"

/* `previous` is the process of the report's launch before, or NULL. */
void text_append_kernel(GString *text, const struct launch_reader *reader,
			const Acu__Process *previous);

/* The headings. Returns the raw page's metrics, for which it reads `scan`, or else NULL. */
GPtrArray *csv_begin(GString *text, struct launch_reader scan);
void csv_append_kernel(GString *text, const struct launch_reader *reader, const GPtrArray *columns);

void json_put_kernel(struct json_writer *json, struct code_json *code,
		     const struct launch_reader *reader);
void json_put_summary(struct json_writer *json, const struct summary *summary);
