#include "client/trace/page.h"

#include <inttypes.h>
#include <math.h>

#include "proto/support/printable.h"

#define DRAIN_BYTES (32 << 10)

enum trace_side trace_side_of(Acu__TraceKind kind)
{
	if (kind == ACU__TRACE_KIND__TRACE_CONTEXT || kind == ACU__TRACE_KIND__TRACE_GAP)
		return TRACE_SIDE_NONE;
	if (kind == ACU__TRACE_KIND__TRACE_RANGE)
		return TRACE_SIDE_RANGES;
	return trace_kind_is_device_work(kind) ? TRACE_SIDE_DEVICE : TRACE_SIDE_HOST;
}

bool trace_page_admits(struct trace_page *page, const struct trace_event *event)
{
	bool is_admitted = sieve_admits(&page->sieve, event->site);

	if (sieve_hides_polling(&page->sieve, event->site))
		page->polling_count++;
	else if (!is_admitted)
		page->left_out_count++;
	else if (event->site->record->kind != ACU__TRACE_KIND__TRACE_GAP)
		page->shown_count++;
	return is_admitted;
}

bool trace_page_is_due(const struct trace_page *page)
{
	return page->shown_count ||
	       (page->format != TRACE_FORMAT_TEXT && trace_reader_reports(page->reader)->len);
}

bool trace_page_drain(struct trace_page *page)
{
	if (page->text->len < DRAIN_BYTES)
		return true;
	fwrite(page->text->str, 1, page->text->len, page->out);
	g_string_truncate(page->text, 0);
	return !ferror(page->out);
}

void trace_page_conclude_slowness(struct trace_page *page)
{
	for (size_t side = 0; side < G_N_ELEMENTS(page->slowness); side++)
		slowness_conclude(&page->slowness[side]);
}

const char *trace_page_colour(const struct trace_page *page, enum trace_side side,
			      uint64_t duration_ns)
{
	return page->has_colour && side != TRACE_SIDE_NONE
		       ? slowness_colour(&page->slowness[side], duration_ns)
		       : "";
}

static GString *begin_field(GString *text)
{
	return text->len && text->str[text->len - 1] != '\n' ? g_string_append_c(text, ',') : text;
}

void trace_page_csv_text(struct trace_page *page, const char *text)
{
	printable_append_csv(begin_field(page->text), text);
}

void trace_page_csv_count(struct trace_page *page, bool is_present, uint64_t count)
{
	char field[TIME_BYTES] = "\"\"";

	if (is_present)
		snprintf(field, sizeof(field), "\"%" PRIu64 "\"", count);
	g_string_append(begin_field(page->text), field);
}

void trace_page_json_count(struct trace_page *page, const char *key, bool is_present,
			   uint64_t count)
{
	if (is_present)
		json_count(&page->json, key, count);
	else
		json_literal(&page->json, key, "null");
}

void trace_page_append_name(struct trace_page *page, const char *domain, const char *name)
{
	printable_append(page->text, domain);
	printable_append(g_string_append(page->text, *domain ? "@" : ""), name);
}

char *format_time(double nanoseconds, char text[TIME_BYTES])
{
	static const char *const units[] = { " ns", " us", " ms", " s" };
	size_t unit = 0;

	for (; nanoseconds >= 999.995 && unit + 1 < G_N_ELEMENTS(units); unit++)
		nanoseconds /= 1000;
	if (isnan(nanoseconds))
		g_strlcpy(text, "-", TIME_BYTES);
	else
		g_strlcat(g_ascii_formatd(text, TIME_BYTES, unit ? "%.2f" : "%.0f", nanoseconds),
			  units[unit], TIME_BYTES);
	return text;
}

char *format_share(double share, char text[TIME_BYTES])
{
	g_strlcpy(text, "-", TIME_BYTES);
	if (!isnan(share))
		g_strlcat(g_ascii_formatd(text, TIME_BYTES, "%.2f", share), "%", TIME_BYTES);
	return text;
}

const char *trace_site_host(const struct trace_site *site)
{
	return *site->process->host ? site->process->host
				    : report_session(site->origin->report)->host;
}
