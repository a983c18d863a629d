/* Appends a quoted field, with the comma before it, to a row of CSV that has begun. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* NULL gives an empty field. */
void csv_field_text(GString *row, const char *text);

void csv_field_count(GString *row, uint64_t count);

/* The field is empty unless `is_known`. */
void csv_field_count_if(GString *row, bool is_known, uint64_t count);
