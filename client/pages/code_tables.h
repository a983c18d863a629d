/* The tables of source counters within a section of the details page. */
#pragma once

#include "client/pages/rows.h"

/*
 * These append what the section's CodeTable items ask for, and extend `absences`, which is as
 * page_describe_absences() returns it. `section` may be NULL.
 */
void code_tables_append_text(GString *text, const struct kernel_view *view,
			     const Acu__Section *section, char **absences);

/* `launch` holds the first columns of each row. */
void code_tables_append_csv(GString *text, const char *launch, const struct kernel_view *view,
			    const Acu__Section *section, char **absences);
