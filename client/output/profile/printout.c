#include "client/output/profile/printout.h"

#include "client/analysis/profile/rank_summary.h"
#include "client/base/notice.h"
#include "client/format/table.h"
#include "client/output/profile/conditions_json.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/summary_page.h"

#define JSON_VERSION 1

struct printout {
	struct launch_reader reader;
	enum output_format format;
	enum summary_kind summary_kind;
	struct summary summary;
	/* Where the launches themselves are printed, it has only their durations. */
	struct rank_summary by_rank;
	/* Its text takes every format. */
	struct json_writer json;
	struct code_json *code;
	GPtrArray *csv_columns;
};

static void print_kernel(struct printout *printout, const Acu__Process *previous)
{
	const struct launch_reader *reader = &printout->reader;

	if (printout->format == OUTPUT_JSON)
		json_put_kernel(&printout->json, printout->code, reader);
	else if (printout->format == OUTPUT_CSV)
		csv_append_kernel(printout->json.text, reader, printout->csv_columns);
	else
		text_append_kernel(printout->json.text, reader, previous);
	json_drain(&printout->json, printout->reader.out);
	if (!reader->view.process->rank)
		return;

	GPtrArray names = { (void *[]){ DURATION_METRIC }, 1 };
	g_autoptr(GArray) duration =
		page_groups(&reader->view, &(struct page_layout){ PAGE_RAW, .metrics = &names,
								  .is_narrowed = true });
	rank_summary_add(&printout->by_rank, &reader->view, duration);
}

static void print_report(struct printout *printout)
{
	struct launch_reader *reader = &printout->reader;
	struct json_writer *json = &printout->json;

	if (printout->format == OUTPUT_JSON) {
		json_open(json, NULL, "{");
		json_open(json, "kernels", "[");
	}
	for (const Acu__Process *previous = NULL; launch_reader_next(reader);
	     previous = reader->view.process)
		if (printout->summary_kind == SUMMARY_PER_KERNEL)
			summary_add(&printout->summary, &reader->view, reader->groups);
		else if (printout->summary_kind == SUMMARY_RANKS)
			rank_summary_add(&printout->by_rank, &reader->view, reader->groups);
		else
			print_kernel(printout, previous);
	rank_summary_end_report(&printout->by_rank, reader->report->processes);
	if (printout->format == OUTPUT_JSON) {
		json_close(json, "\n]");
		conditions_json_put(json, reader->report);
		code_json_end_report(printout->code, json, reader->report);
		conditions_json_put_origin(json, reader->report);
		conditions_json_put_outcome(json, reader->report);
		json_close(json, "}");
	}
	json_drain(&printout->json, printout->reader.out);
}

static bool print_summary(struct printout *printout)
{
	bool is_by_rank = printout->summary_kind == SUMMARY_RANKS;
	const struct summary *summary =
		is_by_rank ? &printout->by_rank.summary : &printout->summary;
	g_autoptr(GError) error = NULL;

	if (is_by_rank && rank_summary_conclude(&printout->by_rank, &error))
		rank_summary_tell_of_gaps(&printout->by_rank);
	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	if (printout->format == OUTPUT_JSON)
		json_put_summary(&printout->json, summary);
	else if (printout->format == OUTPUT_CSV)
		summary_page_append_csv(printout->json.text, summary);
	else
		summary_page_append_text(printout->json.text, summary);
	return !error;
}

/* Ranks that repeat are of different jobs, which nobody has asked to mix. */
static void offer_rank_summary(struct printout *printout)
{
	const struct summary *by_rank = &printout->by_rank.summary;

	if (!rank_summary_conclude(&printout->by_rank, NULL) || by_rank->ranks->len < 2)
		return;

	g_autofree char *repeated = rank_list_format_repeated(by_rank->ranks);
	if (*repeated)
		return;
	if (printout->format == OUTPUT_TEXT)
		summary_page_append_durations(printout->json.text, by_rank);
	json_drain(&printout->json, printout->reader.out);
	fflush(printout->reader.out);
	notice(NOTICE_PROGRESS,
	       "--print-summary ranks shows the spread of every metric across these %u ranks",
	       by_rank->ranks->len);
}

bool printout_run(FILE *out, const struct options *options, const struct import_criteria *rules,
		  const struct report_source *sources, size_t count)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool is_details = options->page == PAGE_DETAILS || options->page == PAGE_UNSET;
	struct printout printout = {
		/* JSON has no labels, and lists attributes with their device. */
		{ rules, sources, count, out, options->json ? PAGE_RAW : options->page,
		  !options->json, .has_advice = !options->summary && (is_details || options->json),
		  .prints_callers = options->callers == CALLERS_YES },
		output_format_of(options),
		options->summary,
		.json.text = text,
		.code = code_json_create(options->page == PAGE_SOURCE),
	};

	summary_init(&printout.summary);
	rank_summary_init(&printout.by_rank, RANK_SUMMARY_MAX_BYTES);
	if (printout.format == OUTPUT_JSON) {
		printout.json = json_begin_document(text, JSON_VERSION);
		json_open(&printout.json, "reports", "[");
	} else if (printout.format == OUTPUT_CSV && !options->summary) {
		printout.csv_columns = csv_begin(text, printout.reader);
	}
	while (launch_reader_next_report(&printout.reader))
		print_report(&printout);
	if (printout.format == OUTPUT_JSON)
		json_close(&printout.json, "]");

	bool is_whole = !options->summary || print_summary(&printout);
	if (printout.format == OUTPUT_JSON)
		json_close(&printout.json, "}\n");
	if (!options->summary && count && sources->name)
		offer_rank_summary(&printout);
	json_drain(&printout.json, out);
	g_clear_pointer(&printout.csv_columns, g_ptr_array_unref);
	code_json_destroy(printout.code);
	rank_summary_finish(&printout.by_rank);
	summary_finish(&printout.summary);
	return is_whole && !printout.reader.has_failed;
}
