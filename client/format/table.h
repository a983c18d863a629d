/* A table whose columns are listed once, and whose rows are written as text, CSV or JSON. */
#pragma once

#include "client/cli/options.h"
#include "client/format/format.h"
#include "client/format/json_writer.h"
#include "proto/support/macros.h"

#define TABLE_MAX_TEXT_COLUMNS 8

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_CSV,
	OUTPUT_JSON
};

/* A format leaves out the columns for which it has no name. */
struct column {
	const char *csv_heading;
	const char *json_key;
	const char *text_heading;
	/* Up to 16, and below 0 to be set to the left. If all are 0, they fit their cells. */
	int text_width;
	/* How the text shows a number. Optional for a count. */
	char *(*format_text)(double value, char text[FORMATTED_BYTES]);
	/* Sets a column that fits its cells to the right. */
	bool is_number;
};

#define CSV_COLUMN(heading)              \
	{                                \
		.csv_heading = (heading) \
	}
#define TEXT_COLUMN(heading)              \
	{                                 \
		.text_heading = (heading) \
	}
#define NUMBER_COLUMN(heading)                               \
	{                                                    \
		.text_heading = (heading), .is_number = true \
	}

struct cell {
	enum {
		/* These two are empty. JSON leaves out the first, and has null for the second. */
		CELL_NONE,
		CELL_UNKNOWN,
		/* NULL is "-" in the text, empty in CSV and null in JSON. */
		CELL_TEXT,
		CELL_COUNT,
		/* With two decimals in CSV. NaN is empty there, and null in JSON. */
		CELL_NUMBER,
		/* "yes" or "no" outside JSON. */
		CELL_FLAG,
		/* `count` extents, as format_shape() takes them. */
		CELL_SHAPE,
		/* Names, with commas between them outside JSON. */
		CELL_LIST,
		/* As format_value() writes it, or empty if it is absent. Not for JSON. */
		CELL_METRIC
	} kind;
	uint64_t count;
	union {
		const char *text;
		double number;
		const uint64_t *extents;
		const GPtrArray *list;
		const struct metric_value *metric;
	};
};

/* Each of these is CELL_NONE unless `when` holds, and only then evaluates `value`. */
#define CELL_IF(when, ...) \
	((when) ? (struct cell){ __VA_ARGS__ } : (struct cell){ .kind = CELL_NONE })
#define TEXT_IF(when, value) CELL_IF(when, CELL_TEXT, .text = (value))
#define COUNT_IF(when, value) CELL_IF(when, CELL_COUNT, .count = (value))
#define NUMBER_IF(when, value) CELL_IF(when, CELL_NUMBER, .number = (value))

#define TEXT_CELL(value) TEXT_IF(true, value)
#define COUNT_CELL(value) COUNT_IF(true, value)
#define FLAG_CELL(value) CELL_IF(true, CELL_FLAG, .count = (value))
#define METRIC_CELL(of) \
	((of)->text ? TEXT_CELL((of)->text) : CELL_IF(true, CELL_METRIC, .metric = (of)))
#define SHAPE_CELL(of, name) CELL_IF(true, CELL_SHAPE, (of)->n_##name, .extents = (of)->name)

struct table {
	enum output_format format;
	GString *text;
	/* Only for JSON, where the rows are objects that are added to an open list. */
	struct json_writer *json;
	const struct column *columns;
	size_t column_count;
	/* Text cells that are fitted wait here for the last row. */
	GPtrArray *held;
	size_t held_columns;
	size_t widths[TABLE_MAX_TEXT_COLUMNS];
};

#define TABLE_OF(format, text, json, columns) \
	((struct table){ format, text, json, columns, .column_count = COUNT_OF(columns) })
#define TABLE(format, json, columns) TABLE_OF(format, (json)->text, json, columns)
#define TEXT_TABLE(text, columns) TABLE_OF(OUTPUT_TEXT, text, NULL, columns)
#define CSV_TABLE(text, columns) TABLE_OF(OUTPUT_CSV, text, NULL, columns)

enum output_format output_format_of(const struct options *options);

/* Writes the headings. */
void table_begin(struct table *table);

/* `cells` has one for each column. */
void table_add(struct table *table, const struct cell *cells);

/* Adds to an open JSON object, or to a line of CSV, which without cells gets the headings. */
void table_add_part(struct table *table, const struct cell *cells);

/* These two are for text columns that fit their cells. A table without rows is left out. */
bool table_has_rows(const struct table *table);
void table_end(struct table *table, const char *indent);
