/* The source page: counts and stalls for each line and instruction. */
#pragma once

#include "client/code/listing.h"

/* What follows a launch's heading in the terminal. */
void source_page_append(GString *text, const struct kernel_view *view);

/* As page_describe_absences() does, for all that this page lacks. */
char *source_page_describe_absences(const struct listing *listing);

/* Without tabs, and cut to a length that may be repeated in many rows. For g_free(). */
char *source_page_cell(const char *content);
