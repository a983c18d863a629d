#include "client/output/profile/printout.h"

#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/rank_summary.h"
#include "client/base/notice.h"
#include "client/format/table.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/summary_page.h"
#include "proto/support/failure.h"

struct printout {
	FILE *out;
	struct printer *printer;
	enum summary_kind summary_kind;
	struct summary summary;
	/* Where the launches themselves are printed, it has only their durations. */
	struct rank_summary by_rank;
	struct import_filter import_filter;
	struct advisor *advisor;
	GString *text;
};

static void write_text(struct printout *printout)
{
	fwrite(printout->text->str, 1, printout->text->len, printout->out);
	g_string_truncate(printout->text, 0);
}

static void print_kernel(struct printout *printout, const struct kernel_view *view,
			 const struct page_layout *layout, const GArray *groups)
{
	g_autoptr(GArray) duration = view->process->rank ? page_duration(view) : NULL;
	struct kernel_view advised = *view;

	/* JSON and HTML have advice too. They take the raw page's rows, without attributes. */
	if (layout->page == PAGE_DETAILS || layout->page == PAGE_UNSET || !layout->has_attributes)
		advised.advice = advisor_advise(printout->advisor, view, layout->sections);
	printout->printer->print_kernel(printout->printer, printout->text, &advised, groups);
	if (duration)
		rank_summary_add(&printout->by_rank, view, duration);
}

static bool take_kernel(struct printout *printout, const struct kernel_view *view, GError **error)
{
	const struct page_layout *layout =
		import_filter_layout(&printout->import_filter, view, error);

	if (!layout)
		return false;

	g_autoptr(GArray) groups = page_groups(view, layout);
	if (printout->import_filter.is_quiet)
		printout->printer->scan_kernel(printout->printer, groups);
	else if (printout->summary_kind == SUMMARY_PER_KERNEL)
		summary_add(&printout->summary, view, groups);
	else if (printout->summary_kind == SUMMARY_RANKS)
		rank_summary_add(&printout->by_rank, view, groups);
	else
		print_kernel(printout, view, layout, groups);
	write_text(printout);
	return true;
}

static void show_notes(const struct report *report, const char *name, uint64_t held, uint64_t taken)
{
	report_show_notes(report);
	if (!held)
		notice(NOTICE_WARNING, "The report %s holds no launches.", name);
	else if (!taken)
		notice(NOTICE_WARNING,
		       "The filters leave none of the %" G_GUINT64_FORMAT " launches in %s.", held,
		       name);
	report_warn_if_partial(report, name);
}

static bool read_report(struct printout *printout, const struct report_source *source,
			GError **error)
{
	g_autoptr(GError) why = NULL;
	struct kernel_view view;
	uint64_t held = 0, taken = 0;

	FILE *file = report_source_open(source, &why);
	struct report *report = file ? report_open(file, &why) : NULL;

	if (!report) {
		report_source_close(source, file);
		return fail(error, "Cannot read %s: %s.",
			    source->name ? source->name : "the report", why->message);
	}
	for (; !why && !ferror(printout->out) && report_next_kernel(report, &view); held++)
		if (import_filter_admits(&printout->import_filter, &view, &why))
			taken += take_kernel(printout, &view, &why);
	if (!why && session_is_trace(report->session))
		failure_set(&why,
			    "%s holds a trace, not a profile. Show it with --page summary or "
			    "--page trace.",
			    source->name);

	if (!printout->import_filter.is_quiet) {
		rank_summary_end_report(&printout->by_rank, report->processes);
		if (printout->printer->end_report)
			printout->printer->end_report(printout->printer, printout->text, report);
		write_text(printout);
		if (source->name && !why && !ferror(printout->out))
			show_notes(report, source->name, held, taken);
	}
	advisor_forget_report(printout->advisor);
	import_filter_forget_report(&printout->import_filter);
	report_close(report);
	report_source_close(source, file);
	return !why || fail(error, "%s", why->message);
}

static bool read_all(struct printout *printout, struct import_filter import_filter,
		     const struct report_source *sources, size_t count)
{
	bool has_read_all = true;

	printout->import_filter = import_filter;
	import_filter_init(&printout->import_filter);
	printout->advisor = advisor_create(import_filter.rules->library);
	for (size_t i = 0; i < count; i++) {
		g_autoptr(GError) error = NULL;

		has_read_all &= read_report(printout, &sources[i], &error);
		if (error && !import_filter.is_quiet)
			notice(NOTICE_ERROR, "%s", error->message);
	}
	advisor_destroy(printout->advisor);
	import_filter_finish(&printout->import_filter);
	return has_read_all;
}

bool printout_feed(FILE *out, struct printer *printer, const struct import_criteria *rules,
		   const struct report_source *sources, size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct printout printout = { out, printer, .text = text };

	rank_summary_init(&printout.by_rank, RANK_SUMMARY_MAX_BYTES);

	bool has_read_all = read_all(&printout, (struct import_filter){ rules, .page = PAGE_RAW },
				     sources, count);
	rank_summary_finish(&printout.by_rank);
	return has_read_all;
}

static bool finish_with_rank_summary(struct printout *printout)
{
	g_autoptr(GError) error = NULL;
	bool is_whole = rank_summary_conclude(&printout->by_rank, &error);

	printout->printer->finish(printout->printer, printout->text, &printout->by_rank.summary);
	if (is_whole)
		rank_summary_tell_of_gaps(&printout->by_rank);
	else
		notice(NOTICE_ERROR, "%s", error->message);
	return is_whole;
}

/* Ranks that repeat are of different jobs, which nobody has asked to mix. */
static void offer_rank_summary(struct printout *printout, bool is_text)
{
	const struct summary *by_rank = &printout->by_rank.summary;

	if (!rank_summary_conclude(&printout->by_rank, NULL) || by_rank->ranks->len < 2)
		return;

	g_autofree char *repeated = rank_list_format_repeated(by_rank->ranks);
	if (*repeated)
		return;
	if (is_text)
		summary_page_append_durations(printout->text, by_rank);
	write_text(printout);
	fflush(printout->out);
	notice(NOTICE_PROGRESS,
	       "--print-summary ranks shows the spread of every metric across these %u ranks",
	       by_rank->ranks->len);
}

static struct printer *create_printer(const struct options *options)
{
	enum output_format format = output_format_of(options);

	if (format == OUTPUT_JSON)
		return json_printer_create(options->page);

	if (format == OUTPUT_CSV)
		return csv_printer_create(options->page, options->summary != SUMMARY_NONE);
	return text_printer_create(options->page);
}

bool printout_run(FILE *out, const struct options *options, const struct import_criteria *rules,
		  const struct report_source *sources, size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct printout printout = { out, create_printer(options), options->summary, .text = text };
	/* JSON has no labels, and lists attributes with their device. */
	struct import_filter import_filter = { rules, options->json ? PAGE_RAW : options->page,
					       !options->json, .is_quiet = true };

	summary_init(&printout.summary);
	rank_summary_init(&printout.by_rank, RANK_SUMMARY_MAX_BYTES);
	if (printout.printer->scan_kernel)
		read_all(&printout, import_filter, sources, count);
	import_filter.is_quiet = false;
	if (printout.printer->begin)
		printout.printer->begin(printout.printer, text);

	bool has_read_all = read_all(&printout, import_filter, sources, count);
	if (options->summary == SUMMARY_RANKS)
		has_read_all &= finish_with_rank_summary(&printout);
	else if (printout.printer->finish)
		printout.printer->finish(printout.printer, text,
					 options->summary ? &printout.summary : NULL);
	if (!options->summary && count && sources->name)
		offer_rank_summary(&printout, output_format_of(options) == OUTPUT_TEXT);
	write_text(&printout);
	rank_summary_finish(&printout.by_rank);
	summary_finish(&printout.summary);
	g_free(printout.printer);
	return has_read_all;
}
