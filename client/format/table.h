/* Aligned text columns, two spaces apart, between rules of dashes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/support/macros.h"

#define TABLE_MAX_COLUMNS 8

struct table {
	size_t column_count;
	/* Columns from this one on hold numbers, and are set to the right. */
	size_t first_number;
	/* From this one on they hold text again. At first it is the number of columns. */
	size_t end_of_numbers;
	size_t widths[TABLE_MAX_COLUMNS];
	GPtrArray *cells;
};

/* `headings` ends with NULL. */
void table_init(struct table *table, const char *const *headings, size_t first_number);

/* Fills the rows from left to right. */
void table_add(struct table *table, const char *cell);
PRINTF_LIKE(2) void table_add_formatted(struct table *table, const char *format, ...);

bool table_has_rows(const struct table *table);

/* Writes the table, if it has rows, and frees it. */
void table_finish(struct table *table, GString *text, const char *indent);
