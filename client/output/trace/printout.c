#include "client/output/trace/printout.h"

#include <inttypes.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/output/profile/conditions_json.h"
#include "client/output/trace/trace_page.h"

#define JSON_VERSION 1

static void put_report(struct trace_page *page, const struct trace_report *read)
{
	uint32_t runs = report_run_count(read->report);
	struct json_writer *json = &page->json;

	json_open(json, NULL, "\n{");
	conditions_json_put_origin(json, read->report);
	json_count_if(json, "runs", runs, runs);
	json_count(json, "recorded_kernels", read->kernel_count);
	json_count(json, "dropped_kernels", read->dropped.kernels);
	json_count(json, "dropped_others", read->dropped.others);
	json_count(json, "dropped_unknown", read->dropped.unknown);
	conditions_json_put_devices(json, read->report);
	conditions_json_put_outcome(json, read->report);
	json_close(json, "}");
}

static void end_json(struct trace_page *page)
{
	const GPtrArray *reports = page->reader->reports;

	json_count(&page->json, "hidden_polling_calls", page->polling_count);
	json_open(&page->json, "reports", "[");
	for (guint i = 0; i < reports->len; i++)
		put_report(page, reports->pdata[i]);
	json_close(&page->json, "]}\n");
}

static void tell_of_hidden(const struct trace_page *page)
{
	if (page->left_out_count && !page->shown_count)
		notice(NOTICE_WARNING, "The filters leave none of the %" PRIu64 " events.",
		       page->left_out_count);
	if (page->polling_count)
		notice(NOTICE_PROGRESS,
		       "Polling calls that found nothing are hidden: %" PRIu64
		       " (--raw shows them)",
		       page->polling_count);
}

static bool print_page(struct trace_page *page, enum page which, GError **error)
{
	if (page->format == OUTPUT_JSON)
		page->json = json_begin_document(page->json.text, JSON_VERSION);
	if (!(which == PAGE_TRACE ? event_page_print : summary_page_print)(page, error))
		return false;
	if (page->format == OUTPUT_JSON)
		end_json(page);
	fwrite(page->json.text->str, 1, page->json.text->len, page->out);
	fflush(page->out);
	tell_of_hidden(page);
	trace_reader_show_notes(page->reader);
	return trace_reader_has_read_all(page->reader);
}

bool trace_printout_run(FILE *out, const struct options *options,
			const struct report_source *sources, size_t count)
{
	g_autofree struct trace_page *page = g_new0(struct trace_page, 1);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) description = g_string_new(NULL);
	g_autoptr(GError) error = NULL;
	const char *refusal = g_getenv("NO_COLOR");

	page->out = out;
	page->description = description;
	page->json = (struct json_writer){ text, .is_first = true };
	page->format = output_format_of(options);
	page->has_colour = page->format == OUTPUT_TEXT && isatty(fileno(out)) &&
			   !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb");
	page->reader = trace_reader_create(sources, count);

	event_filter_init(&page->filter, options);
	bool is_printed = print_page(page, options->page, &error);
	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	event_filter_finish(&page->filter);
	trace_reader_destroy(page->reader);
	return is_printed;
}
