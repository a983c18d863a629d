/* --diff: compares two saved reports. Needs neither a daemon nor a device. */
#include "client/commands/commands.h"

#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/output/diff/comparison.h"
#include "client/output/html/pages.h"

static bool parse_conditions(GArray *checks, const GPtrArray *conditions, GError **error)
{
	for (guint i = 0; i < conditions->len; i++) {
		struct check check;
		bool is_valid = check_init(&check, conditions->pdata[i], error);

		g_array_append_val(checks, check);
		if (!is_valid)
			return false;
	}
	return true;
}

/* The devices of one report have the same order in the other only by chance. */
static bool has_devices_of(const struct compared_report *compared,
			   const struct compared_report *other)
{
	for (guint i = 0; i < other->devices->len; i++)
		if (!name_list_has(compared->devices, other->devices->pdata[i]))
			return false;
	return true;
}

static void add_caveat(GPtrArray *caveats, bool differs, const char *subject)
{
	if (differs)
		g_ptr_array_add(
			caveats,
			g_strdup_printf("A and B differ in %s, which can change the values.",
					subject));
}

static void find_caveats(GPtrArray *caveats, const struct compared_report *a,
			 const struct compared_report *b)
{
	if (a->overview.is_trace != b->overview.is_trace) {
		add_caveat(caveats, true, "that one is a trace and one a profile");
		return;
	}
	add_caveat(caveats,
		   a->launch_count && b->launch_count &&
			   !(has_devices_of(a, b) && has_devices_of(b, a)),
		   "their devices or counter routes");
	add_caveat(caveats,
		   a->least_core_mhz > b->greatest_core_mhz ||
			   b->least_core_mhz > a->greatest_core_mhz,
		   "their core clocks");
	add_caveat(caveats,
		   a->is_throttling_known && b->is_throttling_known &&
			   a->was_throttled != b->was_throttled,
		   "throttling");

	const Acu__Settings *of_a = a->session->settings, *of_b = b->session->settings;
	if (!of_a || !of_b)
		return;
	add_caveat(caveats, of_a->replay_mode != of_b->replay_mode, "--replay-mode");
	add_caveat(caveats, of_a->flush_caches != of_b->flush_caches, "--cache-control");
	add_caveat(caveats, of_a->lock_clocks != of_b->lock_clocks, "--clock-control");
}

static void find_launch_caveats(GPtrArray *caveats, const GArray *pairs)
{
	if (change_is_in_any(pairs, LAUNCHES_METRIC))
		g_ptr_array_add(caveats,
				g_strdup("A and B differ in their launches, so the overall change "
					 "takes each kernel only as often as both have it."));
	if (change_is_in_any(pairs, TRACED_LAUNCHES_METRIC))
		g_ptr_array_add(
			caveats,
			g_strdup("A and B differ in the launches of their traced runs, so "
				 "the totals and shares of the traces cover different work."));
}

static bool read_reports(struct comparison *comparison, const GArray *sources,
			 const struct options *options, const struct import_criteria *rules)
{
	g_autoptr(GPtrArray) needed = g_ptr_array_new();
	bool has_read = true;

	g_ptr_array_add(needed, DURATION_METRIC);
	for (guint i = 0; i < comparison->checks->len; i++)
		g_ptr_array_add(needed, g_array_index(comparison->checks, struct check, i).metric);
	for (int which = 0; which < REPORT_COUNT; which++)
		has_read &=
			compared_report_read(&comparison->reports[which],
					     &g_array_index(sources, struct report_source, which),
					     options, rules, needed);
	return has_read;
}

static void write_outputs(struct streams *streams, const struct comparison *comparison)
{
	const struct options *options = streams->options;

	if (options->json)
		comparison_write_json(streams->page, comparison);
	else if (options_want_page(options))
		comparison_write_text(streams->page, comparison);
	if (options->html_path)
		diff_page_write(streams_begin_file(streams, STREAM_HTML), comparison);
}

static int compare(struct streams *streams, struct comparison *comparison)
{
	static const int statuses[] = { [CHECK_PASSED] = EXIT_SUCCESS,
					[CHECK_NOT_JUDGED] = EXIT_CONDITION_NOT_JUDGED,
					[CHECK_FAILED] = EXIT_CONDITION_FAILED };
	g_autoptr(GArray) pairs = compared_reports_pair(comparison->reports);
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	struct check *checks = (struct check *)comparison->checks->data;
	enum check_result worst = CHECK_PASSED;

	comparison->pairs = pairs;
	comparison->caveats = caveats;
	find_caveats(caveats, &comparison->reports[REPORT_A], &comparison->reports[REPORT_B]);
	find_launch_caveats(caveats, pairs);
	for (guint i = 0; i < comparison->checks->len; i++) {
		check_evaluate(&checks[i], comparison->reports, pairs);
		worst = MAX(worst, checks[i].result);
	}
	write_outputs(streams, comparison);
	for (guint i = 0; i < caveats->len; i++)
		notice(NOTICE_WARNING, "%s", (char *)caveats->pdata[i]);
	for (guint i = 0; i < comparison->checks->len; i++)
		check_announce(&checks[i], pairs);
	return statuses[worst];
}

int diff_run(struct streams *streams, const struct import_criteria *rules, GError **error)
{
	g_autoptr(GArray) checks = g_array_new(false, false, sizeof(struct check));
	struct comparison comparison = { .checks = checks, .is_narrowed = rules->choice };

	g_array_set_clear_func(checks, (GDestroyNotify)check_finish);
	if (!parse_conditions(checks, streams->options->conditions, error))
		return EXIT_USAGE;
	if (!streams_claim(streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin(streams);

	g_autoptr(GArray) sources = report_sources_find(streams->options->compared);
	if (sources->len != REPORT_COUNT)
		return EXIT_FAILURE;

	int status = read_reports(&comparison, sources, streams->options, rules)
			     ? compare(streams, &comparison)
			     : EXIT_FAILURE;
	for (int which = 0; which < REPORT_COUNT; which++)
		compared_report_finish(&comparison.reports[which]);
	return status;
}
