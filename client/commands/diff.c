#include "client/commands/diff.h"

#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/commands/import.h"
#include "client/output/diff/comparison.h"
#include "client/output/html/pages.h"

static void judgement_clear(void *judgement)
{
	judgement_finish(judgement);
}

static bool parse_conditions(GArray *judgements, const GPtrArray *conditions, GError **error)
{
	for (guint i = 0; i < conditions->len; i++) {
		struct judgement judgement;
		bool is_valid = judgement_init(&judgement, conditions->pdata[i], error);

		g_array_append_val(judgements, judgement);
		if (!is_valid)
			return false;
	}
	return true;
}

/* The devices of one side have the same order in the other only by chance. */
static bool has_devices_of(const struct side *side, const struct side *other)
{
	for (guint i = 0; i < other->devices->len; i++)
		if (!g_ptr_array_find_with_equal_func(side->devices, other->devices->pdata[i],
						      g_str_equal, NULL))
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

static void find_caveats(GPtrArray *caveats, const struct side *a, const struct side *b)
{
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
	if (!a->settings || !b->settings)
		return;
	add_caveat(caveats, a->settings->replay_mode != b->settings->replay_mode, "--replay-mode");
	add_caveat(caveats, a->settings->flush_caches != b->settings->flush_caches,
		   "--cache-control");
	add_caveat(caveats, a->settings->lock_clocks != b->settings->lock_clocks,
		   "--clock-control");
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

static bool read_sides(struct comparison *comparison, const GArray *sources,
		       const struct narrowing_rules *rules)
{
	g_autoptr(GPtrArray) needed = g_ptr_array_new();
	bool has_read = true;

	g_ptr_array_add(needed, DURATION_METRIC);
	for (guint i = 0; i < comparison->judgements->len; i++)
		g_ptr_array_add(needed, g_array_index(comparison->judgements, struct judgement, i)
						.condition.metric);
	for (int side = 0; side < SIDE_COUNT; side++)
		has_read &= side_read(&comparison->sides[side],
				      &g_array_index(sources, struct report_source, side), rules,
				      needed);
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
		diff_page_write(streams_begin_html(streams), comparison);
}

static int compare(struct streams *streams, struct comparison *comparison)
{
	static const int statuses[] = { [RULING_PASSED] = EXIT_SUCCESS,
					[RULING_NOT_JUDGED] = EXIT_CONDITION_NOT_JUDGED,
					[RULING_FAILED] = EXIT_CONDITION_FAILED };
	g_autoptr(GArray) pairs = pairing_make(comparison->sides);
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	struct judgement *judgements = (struct judgement *)comparison->judgements->data;
	enum ruling worst = RULING_PASSED;

	comparison->pairs = pairs;
	comparison->caveats = caveats;
	find_caveats(caveats, &comparison->sides[SIDE_A], &comparison->sides[SIDE_B]);
	find_launch_caveats(caveats, pairs);
	for (guint i = 0; i < comparison->judgements->len; i++) {
		judgement_reach(&judgements[i], comparison->sides, pairs);
		worst = MAX(worst, judgements[i].ruling);
	}
	write_outputs(streams, comparison);
	for (guint i = 0; i < caveats->len; i++)
		notice(NOTICE_WARNING, "%s", (char *)caveats->pdata[i]);
	for (guint i = 0; i < comparison->judgements->len; i++)
		judgement_announce(&judgements[i], pairs);
	return statuses[worst];
}

int diff_run(struct streams *streams, const struct narrowing_rules *rules, GError **error)
{
	g_autoptr(GArray) judgements = g_array_new(false, false, sizeof(struct judgement));
	struct comparison comparison = { .judgements = judgements, .is_narrowed = rules->choice };

	g_array_set_clear_func(judgements, judgement_clear);
	if (!parse_conditions(judgements, streams->options->conditions, error))
		return EXIT_USAGE;
	if (!streams_claim(streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin(streams);

	g_autoptr(GArray) sources = import_find(streams->options->compared);
	if (sources->len != SIDE_COUNT)
		return EXIT_FAILURE;

	int status = read_sides(&comparison, sources, rules) ? compare(streams, &comparison)
							     : EXIT_FAILURE;
	for (int side = 0; side < SIDE_COUNT; side++)
		side_finish(&comparison.sides[side]);
	return status;
}
