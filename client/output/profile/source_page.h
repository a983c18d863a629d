/* The source page: counts and stalls for each line and instruction. */
#pragma once

#include "client/code/listing.h"
#include "client/format/table.h"

#define SOURCE_CELL_MAX_BYTES 400
/* With room for the rest of a character or a tab, and an ellipsis. */
#define SOURCE_CELL_BYTES (SOURCE_CELL_MAX_BYTES + 8)

/* What follows a launch's heading in the terminal. */
void source_page_append(GString *text, const struct kernel_view *view);

/* As page_describe_absent_rows() does, for all that this page lacks. */
char *source_page_describe_absences(const struct listing *listing);

/* Without tabs, and cut to a length that may be repeated in many rows.  NULL is empty. */
struct cell source_page_cell(const char *content, char text[SOURCE_CELL_BYTES]);
