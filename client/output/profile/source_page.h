/* The source page: counts and stalls for each line and instruction. */
#pragma once

#include "client/code/listing.h"

/* What follows a launch's heading in the terminal. */
void source_page_append(GString *text, const struct kernel_view *view);

/* A row for each instruction. */
void source_page_append_csv_headings(GString *text);
void source_page_append_csv(GString *text, const struct kernel_view *view);
