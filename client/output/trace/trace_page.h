/* What the two pages of a trace have in common. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "client/analysis/trace/event_filter.h"
#include "client/format/table.h"

#define COLOUR_END "\033[0m"

/* Durations that differ by less than 1 in 64 may count as equal. */
#define HIGHLIGHT_STEP_BITS 6
#define HIGHLIGHT_BUCKET_COUNT ((65 - HIGHLIGHT_STEP_BITS) << HIGHLIGHT_STEP_BITS)

/* Colours the slowest of any number of entries on a terminal. Starts out zeroed. */
struct highlight {
	/* Once concluded, each also counts the slower buckets. */
	uint64_t counts[HIGHLIGHT_BUCKET_COUNT];
};

void highlight_add(struct highlight *highlight, uint64_t duration_ns);

/* Entries are slow in comparison with others of their category. */
enum trace_category {
	TRACE_CATEGORY_HOST,
	TRACE_CATEGORY_RANGES,
	TRACE_CATEGORY_DEVICE,
	TRACE_CATEGORY_NONE
};

struct trace_page {
	FILE *out;
	enum output_format format;
	/* Its text takes every format. Under JSON a page adds members to an object that is open. */
	struct json_writer json;
	/* The last text column of the current row. */
	GString *description;
	struct trace_reader *reader;
	struct event_filter filter;
	bool has_colour;
	struct highlight highlight[TRACE_CATEGORY_NONE];
	/* Of events other than gaps. Hidden polling calls do not count as left out. */
	uint64_t shown_count;
	uint64_t left_out_count;
	uint64_t polling_count;
};

/* Each is false if a temporary file has failed. */
bool summary_page_print(struct trace_page *page, GError **error);
bool event_page_print(struct trace_page *page, GError **error);

/* Contexts and gaps have none. */
enum trace_category trace_category_of(Acu__TraceKind kind);

/* Whether the event is on the page. Call it once for each, as it counts them. */
bool trace_page_admits(struct trace_page *page, const struct trace_event *event);

/* Once all is read. CSV and JSON keep their frame for an empty trace. */
bool trace_page_is_due(const struct trace_page *page);

/* Writes the text out once there is enough of it. False once that has failed. */
bool trace_page_drain(struct trace_page *page);

void trace_page_conclude_highlight(struct trace_page *page);

/* Adds a row, in the colour of its duration where the page has colour. */
void trace_page_add_row(struct trace_page *page, struct table *table, const struct cell *cells,
			enum trace_category category, uint64_t duration_ns);

/* A size that is not known is null in JSON only for the kinds that move bytes. */
struct cell trace_bytes_cell(Acu__TraceKind kind, bool is_known, uint64_t byte_count);

/* Starts a row's description with the name as filters spell it, "DOMAIN@NAME" or "NAME". */
GString *trace_page_describe(struct trace_page *page, const char *domain, const char *name);
