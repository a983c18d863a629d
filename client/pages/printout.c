#include "client/pages/printout.h"

#include "client/notice.h"
#include "client/pages/printer.h"
#include "proto/support/failure.h"

struct printout {
	FILE *out;
	struct printer *printer;
	/* NULL unless it takes the place of the kernels. */
	struct summary *summary;
	struct narrowing narrowing;
	GString *text;
};

static void write_text(struct printout *printout)
{
	fwrite(printout->text->str, 1, printout->text->len, printout->out);
	g_string_truncate(printout->text, 0);
}

static bool take_kernel(struct printout *printout, const struct kernel_view *view, GError **error)
{
	const struct page_layout *layout = narrowing_layout(&printout->narrowing, view, error);

	if (!layout)
		return false;

	g_autoptr(GArray) groups = page_groups(view, layout);
	if (printout->narrowing.is_quiet)
		printout->printer->survey_kernel(printout->printer, groups);
	else if (printout->summary)
		summary_add(printout->summary, view, groups);
	else
		printout->printer->print_kernel(printout->printer, printout->text, view, groups);
	write_text(printout);
	return true;
}

static void show_notes(const struct report *report, const char *name, uint64_t held, uint64_t taken)
{
	const GPtrArray *notes = report_notes(report);
	g_autofree char *why_partial = report_why_partial(report);

	for (guint i = 0; i < notes->len; i++)
		notice(NOTICE_WARNING, "%s", (char *)notes->pdata[i]);
	if (!held)
		notice(NOTICE_WARNING, "The report %s holds no launches.", name);
	else if (!taken)
		notice(NOTICE_WARNING,
		       "The filters leave none of the %" G_GUINT64_FORMAT " launches in %s.", held,
		       name);
	if (why_partial)
		notice(NOTICE_WARNING, "The report %s is partial: %s.", name, why_partial);
}

static bool read_report(struct printout *printout, const struct report_source *source,
			GError **error)
{
	g_autoptr(GError) why = NULL;
	struct kernel_view view;
	uint64_t held = 0, taken = 0;

	rewind(source->file);

	struct report *report = report_open(source->file, &why);
	if (!report)
		return fail(error, "Cannot read %s: %s.",
			    source->name ? source->name : "the report", why->message);
	for (; !why && !ferror(printout->out) && report_next_kernel(report, &view); held++)
		if (narrowing_admits(&printout->narrowing, &view, &why))
			taken += take_kernel(printout, &view, &why);

	if (!printout->narrowing.is_quiet) {
		if (printout->printer->end_report)
			printout->printer->end_report(printout->printer, printout->text, report);
		write_text(printout);
		if (source->name && !why && !ferror(printout->out))
			show_notes(report, source->name, held, taken);
	}
	narrowing_forget_report(&printout->narrowing);
	report_close(report);
	return !why || fail(error, "%s", why->message);
}

static bool read_all(struct printout *printout, struct narrowing narrowing,
		     const struct report_source *sources, size_t count)
{
	bool has_read_all = true;

	printout->narrowing = narrowing;
	narrowing_init(&printout->narrowing);
	for (size_t i = 0; i < count; i++) {
		g_autoptr(GError) error = NULL;

		has_read_all &= read_report(printout, &sources[i], &error);
		if (error && !narrowing.is_quiet)
			notice(NOTICE_ERROR, "%s", error->message);
	}
	narrowing_finish(&printout->narrowing);
	return has_read_all;
}

static struct printer *create_printer(const struct options *options)
{
	if (options->json)
		return json_printer_create();
	if (options->csv || options->csv_path)
		return csv_printer_create(options->page, options->summary != SUMMARY_NONE);
	return text_printer_create();
}

bool printout_run(FILE *out, const struct options *options, const struct narrowing_rules *rules,
		  const struct report_source *sources, size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct summary summary;
	struct printout printout = { out, create_printer(options),
				     options->summary ? &summary : NULL, .text = text };
	/* JSON has no labels, and lists attributes with their device. */
	struct narrowing narrowing = { rules, options->json ? PAGE_RAW : options->page,
				       !options->json, .is_quiet = true };

	summary_init(&summary);
	if (printout.printer->survey_kernel)
		read_all(&printout, narrowing, sources, count);
	narrowing.is_quiet = false;

	bool has_read_all = read_all(&printout, narrowing, sources, count);
	printout.printer->finish(printout.printer, text, printout.summary);
	write_text(&printout);
	summary_finish(&summary);
	return has_read_all;
}
