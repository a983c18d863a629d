/* The tables of source counters within a section of the details page. */
#pragma once

#include "client/analysis/profile/rows.h"

/*
 * Appends what the section's CodeTable items ask for, and extends `absences`, which is as
 * page_describe_absences() returns it. `section` may be NULL. For CSV, `launch` holds the first
 * fields of each row; for text it is NULL.
 */
void code_tables_append(GString *text, const char *launch, const struct kernel_view *view,
			const Acu__Section *section, char **absences);
