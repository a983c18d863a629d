/* Questions about one section. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "sections.pb-c.h"

/* Its header and then its body, as Acu__RowList, for g_ptr_array_unref(). */
GPtrArray *section_row_lists(const Acu__Section *section);

/* Of Acu__CodeTable, likewise. */
GPtrArray *section_code_tables(const Acu__Section *section);

bool section_is_in_set(const Acu__Section *section, const char *set);

const char *section_title(const Acu__Section *section);

/* Adds to a name list what every row names, shown or not, as it is written there. */
void section_add_names(const Acu__Section *section, GPtrArray *names);

/* These two are for messages that were unpacked. The first adds a copy, and returns it. */
Acu__Row *section_append_row(Acu__RowList *list, const Acu__Row *row);
/* The metric is collected where the chip has it, and shown only on the raw page. */
void section_add_hidden_row(Acu__Section *section, char *name);
