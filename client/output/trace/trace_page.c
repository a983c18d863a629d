#include "client/output/trace/trace_page.h"

#define DRAIN_BYTES (32 << 10)

#define RED "\033[31m"
#define YELLOW "\033[33m"
#define RED_PERCENT 5
#define YELLOW_PERCENT 25

static size_t bucket_of(uint64_t duration_ns)
{
	size_t shift = g_bit_storage(duration_ns >> HIGHLIGHT_STEP_BITS) - 1;

	return (shift << HIGHLIGHT_STEP_BITS) + (duration_ns >> shift);
}

void highlight_add(struct highlight *highlight, uint64_t duration_ns)
{
	highlight->counts[bucket_of(duration_ns)]++;
}

/* Red among the slowest 5%, yellow among the slowest 25%, and otherwise "". */
static const char *highlight_colour(const struct highlight *highlight, uint64_t duration_ns)
{
	uint64_t all = highlight->counts[0], as_slow = highlight->counts[bucket_of(duration_ns)];

	if (as_slow == all)
		return "";
	/* The shares are rounded up, so that a short table has a slowest entry too. */
	if ((as_slow - 1) * 100 < all * RED_PERCENT)
		return RED;
	return (as_slow - 1) * 100 < all * YELLOW_PERCENT ? YELLOW : "";
}

enum trace_category trace_category_of(Acu__TraceKind kind)
{
	if (kind == ACU__TRACE_KIND__TRACE_CONTEXT || kind == ACU__TRACE_KIND__TRACE_GAP ||
	    trace_kind_is_of_memory(kind))
		return TRACE_CATEGORY_NONE;
	if (kind == ACU__TRACE_KIND__TRACE_RANGE || kind == ACU__TRACE_KIND__TRACE_OPERATOR)
		return TRACE_CATEGORY_RANGES;
	return trace_kind_is_device_work(kind) ? TRACE_CATEGORY_DEVICE : TRACE_CATEGORY_HOST;
}

bool trace_page_admits(struct trace_page *page, const struct trace_event *event)
{
	bool is_admitted = event_filter_admits(&page->filter, event->site);

	if (event_filter_hides_polling(&page->filter, event->site))
		page->polling_count++;
	else if (!is_admitted)
		page->left_out_count++;
	else if (event->site->record->kind != ACU__TRACE_KIND__TRACE_GAP)
		page->shown_count++;
	return is_admitted;
}

bool trace_page_is_due(const struct trace_page *page)
{
	return page->shown_count || (page->format != OUTPUT_TEXT && page->reader->reports->len);
}

bool trace_page_drain(struct trace_page *page)
{
	if (page->json.text->len < DRAIN_BYTES)
		return true;
	json_drain(&page->json, page->out);
	return !ferror(page->out);
}

void trace_page_conclude_highlight(struct trace_page *page)
{
	for (size_t category = 0; category < G_N_ELEMENTS(page->highlight); category++)
		for (size_t i = HIGHLIGHT_BUCKET_COUNT - 1; i > 0; i--)
			page->highlight[category].counts[i - 1] +=
				page->highlight[category].counts[i];
}

void trace_page_add_row(struct trace_page *page, struct table *table, const struct cell *cells,
			enum trace_category category, uint64_t duration_ns)
{
	GString *text = page->json.text;
	const char *colour = page->has_colour && category != TRACE_CATEGORY_NONE
				     ? highlight_colour(&page->highlight[category], duration_ns)
				     : "";

	g_string_append(text, colour);
	table_add(table, cells);
	if (*colour)
		g_string_insert(text, (gssize)text->len - 1, COLOUR_END);
}

struct cell trace_bytes_cell(Acu__TraceKind kind, bool is_known, uint64_t byte_count)
{
	return is_known ? COUNT_CELL(byte_count)
			: CELL_IF(trace_kind_has_bytes(kind), .kind = CELL_UNKNOWN);
}

GString *trace_page_describe(struct trace_page *page, const char *domain, const char *name)
{
	g_string_append(g_string_assign(page->description, domain), *domain ? "@" : "");
	return g_string_append(page->description, name);
}
