#include "client/output/diff/check.h"

#include <inttypes.h>
#include <math.h>

#include "client/base/notice.h"
#include "proto/text/nearest.h"

static void remark_clear(void *remark)
{
	g_free(((struct remark *)remark)->text);
}

bool judgement_init(struct judgement *judgement, const char *condition, GError **error)
{
	*judgement =
		(struct judgement){ .remarks = g_array_new(false, false, sizeof(struct remark)) };
	g_array_set_clear_func(judgement->remarks, remark_clear);
	return condition_parse(&judgement->condition, condition, error);
}

void judgement_finish(struct judgement *judgement)
{
	condition_finish(&judgement->condition);
	g_array_unref(judgement->remarks);
}

PRINTF_LIKE(4)
static void add_remark(struct judgement *judgement, enum ruling ruling, int pair,
		       const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct remark remark = { ruling, pair, g_strdup_vprintf(format, arguments) };
	va_end(arguments);
	g_array_append_val(judgement->remarks, remark);
	judgement->ruling = MAX(judgement->ruling, ruling);
}

static void judge_change(struct judgement *judgement, int index, const struct pair *pair,
			 const struct change *change)
{
	char a[FORMATTED_BYTES], b[FORMATTED_BYTES], percent[FORMATTED_BYTES];
	const char *unit = change_unit(change);

	judgement->judged_count++;
	if (condition_holds(&judgement->condition, change))
		add_remark(judgement, RULING_FAILED, index, "%s to %s%s%s (%s)",
			   change_format_value(change, SIDE_A, a),
			   change_format_value(change, SIDE_B, b), *unit ? " " : "", unit,
			   change_format_percent(change, percent));
	for (int side = 0; side < SIDE_COUNT; side++)
		if (pair->entries[side] && change->counts[side] < pair->entries[side]->launch_count)
			add_remark(judgement, RULING_PASSED, index,
				   "%c has a value for only %" PRIu64 " of its %" PRIu64
				   " launches",
				   'A' + side, change->counts[side],
				   pair->entries[side]->launch_count);
}

static void judge_pair(struct judgement *judgement, int index, const struct pair *pair)
{
	const struct change change = change_of(pair, judgement->condition.metric);
	const struct metric_value *a = &change.values[SIDE_A], *b = &change.values[SIDE_B];

	if (!isnan(change.difference))
		judge_change(judgement, index, pair, &change);
	else if (!pair->entries[SIDE_A] || !pair->entries[SIDE_B])
		add_remark(judgement, RULING_NOT_JUDGED, index, "it is %s", pair_match(pair));
	else if (a->absence || b->absence)
		add_remark(judgement, RULING_NOT_JUDGED, index, "%c has no value (%s)",
			   a->absence ? 'A' : 'B', a->absence ? a->absence : b->absence);
	else
		add_remark(judgement, RULING_NOT_JUDGED, index,
			   "its unit is '%s' in A and '%s' in B", a->unit, b->unit);
}

/* One remark for a misspelt name serves better than one for each kernel. */
static bool check_metric(struct judgement *judgement, const struct side sides[SIDE_COUNT],
			 const struct pair *sample)
{
	const char *metric = judgement->condition.metric;
	const struct change change = change_of(sample, metric);
	struct nearest nearest;

	if (change.counts[SIDE_A] || change.counts[SIDE_B])
		return true;
	nearest_init(&nearest, metric);
	for (int side = 0; side < SIDE_COUNT; side++) {
		GHashTableIter iterator;
		void *name;

		if (g_hash_table_contains(sides[side].descriptions, metric))
			return true;
		g_hash_table_iter_init(&iterator, sides[side].descriptions);
		while (g_hash_table_iter_next(&iterator, &name, NULL))
			nearest_offer(&nearest, name);
	}
	add_remark(judgement, RULING_NOT_JUDGED, -1, "neither report has this metric%s%s",
		   nearest.best ? "; the nearest is " : "", nearest.best ? nearest.best : "");
	return false;
}

void judgement_reach(struct judgement *judgement, const struct side sides[SIDE_COUNT],
		     const GArray *pairs)
{
	for (int side = 0; side < SIDE_COUNT; side++)
		if (sides[side].why_partial)
			add_remark(judgement, RULING_NOT_JUDGED, -1,
				   "%c is partial, so launches may be missing", 'A' + side);
	if (!pairs->len)
		add_remark(judgement, RULING_NOT_JUDGED, -1, "there are no launches to compare");
	else if (check_metric(judgement, sides, &g_array_index(pairs, struct pair, 0)))
		for (guint i = 0; i < pairs->len; i++)
			judge_pair(judgement, i, &g_array_index(pairs, struct pair, i));
}

static void announce_remark(const char *condition, const struct remark *remark, const GArray *pairs)
{
	static const char *const verbs[] = { [RULING_PASSED] = "has fewer values",
					     [RULING_NOT_JUDGED] = "cannot be judged",
					     [RULING_FAILED] = "fails" };
	enum notice_level level = remark->ruling ? NOTICE_ERROR : NOTICE_WARNING;
	g_autoptr(GString) subject = g_string_new(NULL);

	if (remark->pair >= 0) {
		const struct summary_entry *entry =
			pair_subject(&g_array_index(pairs, struct pair, remark->pair));
		char shape[FORMATTED_BYTES];

		g_string_printf(subject, " for %s %s", entry->name,
				launch_shape_describe(&entry->shape, shape));
	}
	notice(level, "--fail-if '%s' %s%s: %s.", condition, verbs[remark->ruling], subject->str,
	       remark->text);
}

void judgement_announce(const struct judgement *judgement, const GArray *pairs)
{
	for (guint i = 0; i < judgement->remarks->len; i++)
		announce_remark(judgement->condition.text,
				&g_array_index(judgement->remarks, struct remark, i), pairs);
	if (judgement->ruling == RULING_PASSED)
		notice(NOTICE_PROGRESS, "--fail-if '%s' passes for %u kernel%s",
		       judgement->condition.text, judgement->judged_count,
		       judgement->judged_count == 1 ? "" : "s");
}

const char *ruling_name(enum ruling ruling)
{
	static const char *const names[] = { [RULING_PASSED] = "passed",
					     [RULING_NOT_JUDGED] = "not judged",
					     [RULING_FAILED] = "failed" };

	return names[ruling];
}
