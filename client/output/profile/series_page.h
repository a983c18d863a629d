/* A launch's series over time. */
#pragma once

#include "client/format/json_writer.h"
#include "client/report/report.h"

void series_page_append(GString *text, const struct kernel_view *view);

void series_page_append_csv_headings(GString *text);
void series_page_append_csv(GString *text, const struct kernel_view *view);

/* Adds nothing to a launch for which none were asked for. */
void series_page_put_json(struct json_writer *json, const Acu__Series *series);
