/* Appends a quoted field, with a comma before it unless it starts a line. */
#pragma once

#include "client/analysis/profile/rows.h"

/* NULL gives an empty field. */
void csv_field_text(GString *row, const char *text);

void csv_field_count(GString *row, uint64_t count);

/* The field is empty unless `is_known`. */
void csv_field_count_if(GString *row, bool is_known, uint64_t count);

/* The field is empty for NULL, and for an absent value. */
void csv_field_value(GString *row, const struct metric_value *value);

/* A whole row of the details page, after the fields in `launch`. Nothing for an absent value. */
void csv_append_metric(GString *text, const char *launch, const char *section,
		       const struct page_row *row);

/* The same for a rule's result, unless `description` is NULL or empty. */
void csv_append_rule(GString *text, const char *launch, const char *section, const char *rule,
		     const char *type, const char *description);
