/* What the two pages of a trace have in common. */
#pragma once

#include "client/pages/json_writer.h"
#include "client/trace/sieve.h"
#include "client/trace/slowness.h"

#define TIME_BYTES 32

enum trace_format {
	TRACE_FORMAT_TEXT,
	TRACE_FORMAT_CSV,
	TRACE_FORMAT_JSON
};

/* Entries are slow in comparison with others of their side. */
enum trace_side {
	TRACE_SIDE_HOST,
	TRACE_SIDE_RANGES,
	TRACE_SIDE_DEVICE,
	TRACE_SIDE_NONE
};

struct trace_page {
	FILE *out;
	GString *text;
	enum trace_format format;
	/* It appends to `text`. Under JSON a page adds members to an object that is open. */
	struct json_writer json;
	struct trace_reader *reader;
	struct sieve sieve;
	bool has_colour;
	struct slowness slowness[TRACE_SIDE_NONE];
	/* Of events other than gaps. Hidden polling calls do not count as left out. */
	uint64_t shown_count;
	uint64_t left_out_count;
	uint64_t polling_count;
};

/* Each is false if a temporary file has failed. */
bool summary_page_print(struct trace_page *page, GError **error);
bool event_page_print(struct trace_page *page, GError **error);

/* Contexts and gaps have none. */
enum trace_side trace_side_of(Acu__TraceKind kind);

/* Whether the event is on the page. Call it once for each, as it counts them. */
bool trace_page_admits(struct trace_page *page, const struct trace_event *event);

/* Once all is read. CSV and JSON keep their frame for an empty trace. */
bool trace_page_is_due(const struct trace_page *page);

/* Writes `text` out once there is enough of it. False once that has failed. */
bool trace_page_drain(struct trace_page *page);

void trace_page_conclude_slowness(struct trace_page *page);
/* "" or what COLOUR_END ends. */
const char *trace_page_colour(const struct trace_page *page, enum trace_side side,
			      uint64_t duration_ns);

/* Each appends a field, with a comma unless it starts the line. An absent number is empty. */
void trace_page_csv_text(struct trace_page *page, const char *text);
void trace_page_csv_count(struct trace_page *page, bool is_present, uint64_t count);

/* An absent number is null. */
void trace_page_json_count(struct trace_page *page, const char *key, bool is_present,
			   uint64_t count);

/* As the filters spell it: "DOMAIN@NAME" for a range outside the default domain. */
void trace_page_append_name(struct trace_page *page, const char *domain, const char *name);

/* Returns `text`: "1.25 ms", in the unit that suits it, or "-" for NaN. */
char *format_time(double nanoseconds, char text[TIME_BYTES]);

/* The same for "12.50%". */
char *format_share(double share, char text[TIME_BYTES]);

const char *trace_site_host(const struct trace_site *site);
