/* --print-summary: each kernel's statistics over its launches, or over the ranks. */
#pragma once

#include "client/analysis/profile/summary.h"

void summary_page_append_text(GString *text, const struct summary *summary);
void summary_page_append_csv(GString *text, const struct summary *summary);

/* One table of a concluded rank summary that has only the duration, to follow a text page. */
void summary_page_append_durations(GString *text, const struct summary *by_rank);
