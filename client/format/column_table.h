/* A table whose columns are listed once, and whose rows are written as text, CSV or JSON. */
#pragma once

#include "client/cli/options.h"
#include "client/format/format.h"
#include "client/format/json_writer.h"
#include "client/format/table.h"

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
};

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
		CELL_LIST
	} kind;
	uint64_t count;
	union {
		const char *text;
		double number;
		const uint64_t *extents;
		const GPtrArray *list;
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

struct column_table {
	enum output_format format;
	/* Its text takes every format. In JSON the rows are objects, added to a list that is open.
	 */
	struct json_writer *out;
	const struct column *columns;
	size_t column_count;
	/* Text columns that fit their cells wait here for the last row. */
	struct table fitted;
};

#define COLUMN_TABLE(format, out, columns) \
	((struct column_table){ format, out, columns, .column_count = COUNT_OF(columns) })

enum output_format output_format_of(const struct options *options);

/* Writes the headings. */
void column_table_begin(struct column_table *table);

/* `cells` has one for each column. */
void column_table_add(struct column_table *table, const struct cell *cells);

/* Needed only where the text columns fit their cells. */
void column_table_end(struct column_table *table, const char *indent);
