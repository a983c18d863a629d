#include "client/output/diff/change.h"

#include <math.h>

static struct change conclude(struct change change)
{
	const struct metric_value *a = &change.values[SIDE_A], *b = &change.values[SIDE_B];

	change.difference = g_str_equal(a->unit, b->unit) ? b->value - a->value : NAN;
	change.percent = change.difference == 0 ? 0 : 100 * change.difference / fabs(a->value);
	return change;
}

static struct metric_value mean_of(const struct summary_row *row)
{
	/* Rounding in a sum must not make a constant look changed. */
	return summary_value(row,
			     row->minimum == row->maximum ? STATISTIC_MINIMUM : STATISTIC_MEAN);
}

static struct change compare(const struct pair *pair, const char *name, guint hint)
{
	struct change change = { .name = name };

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct summary_entry *entry = pair->entries[side];
		const struct summary_row *row = entry ? side_find_row(entry, name, hint) : NULL;
		const char *absence = entry ? "it was not collected" : "it has no such kernel";

		change.values[side] =
			row ? mean_of(row) : (struct metric_value){ name, "", NAN, absence };
		change.counts[side] = row ? row->count : 0;
	}
	return conclude(change);
}

struct change change_of(const struct pair *pair, const char *name)
{
	struct change change = { .name = name };

	if (!g_str_equal(name, LAUNCHES_METRIC))
		return compare(pair, name, 0);
	for (int side = 0; side < SIDE_COUNT; side++) {
		change.counts[side] = pair->entries[side] ? pair->entries[side]->launch_count : 0;
		change.values[side] = (struct metric_value){ name, "", change.counts[side], NULL };
	}
	return conclude(change);
}

bool change_is_in_any(const GArray *pairs, const char *name)
{
	for (guint i = 0; i < pairs->len; i++)
		if (fabs(change_of(&g_array_index(pairs, struct pair, i), name).difference) > 0)
			return true;
	return false;
}

struct change change_of_total(const struct side sides[SIDE_COUNT], const GArray *pairs)
{
	struct change change = { .name = DURATION_METRIC };

	for (int side = 0; side < SIDE_COUNT; side++) {
		double total = side_total_duration(&sides[side]);
		const char *absence = sides[side].launch_count ? "a launch has no duration"
							       : "it has no launches";

		change.values[side] = (struct metric_value){ change.name, "nsecond", total,
							     isnan(total) ? absence : NULL };
		change.counts[side] = isnan(total) ? 0 : sides[side].launch_count;
	}
	change.difference = change.percent = NAN;
	return change_is_in_any(pairs, LAUNCHES_METRIC) ? change : conclude(change);
}

struct change change_of_matched(const GArray *pairs)
{
	struct change change = { .name = DURATION_METRIC };
	double sums[SIDE_COUNT] = { 0 };
	uint64_t count = 0;

	for (guint i = 0; i < pairs->len; i++) {
		struct change own = change_of(&g_array_index(pairs, struct pair, i), change.name);
		uint64_t weight = MIN(own.counts[SIDE_A], own.counts[SIDE_B]);

		if (isnan(own.difference))
			continue;
		count += weight;
		for (int side = 0; side < SIDE_COUNT; side++)
			sums[side] += (double)weight * own.values[side].value;
	}
	for (int side = 0; side < SIDE_COUNT; side++) {
		change.values[side] =
			(struct metric_value){ change.name, "nsecond", count ? sums[side] : NAN,
					       count ? NULL
						     : "no kernel is timed in both reports" };
		change.counts[side] = count;
	}
	return conclude(change);
}

GArray *change_list(const struct pair *pair)
{
	GArray *changes = g_array_new(false, false, sizeof(struct change));
	const struct summary_entry *b = pair->entries[SIDE_B];

	for (int side = SIDE_B; side >= SIDE_A; side--) {
		const struct summary_entry *entry = pair->entries[side];

		for (guint i = 0; entry && i < entry->rows->len; i++) {
			const char *name = g_array_index(entry->rows, struct summary_row, i).name;

			if (side == SIDE_A && b && side_find_row(b, name, i))
				continue;

			struct change change = compare(pair, name, i);
			g_array_append_val(changes, change);
		}
	}
	return changes;
}

const char *change_unit(const struct change *change)
{
	return change->values[change->values[SIDE_B].absence ? SIDE_A : SIDE_B].unit;
}

char *change_format_value(const struct change *change, int side, char text[FORMATTED_BYTES])
{
	if (!change->values[side].absence)
		return format_value(&change->values[side], text);
	g_strlcpy(text, "n/a", FORMATTED_BYTES);
	return text;
}

char *change_format_percent(const struct change *change, char text[FORMATTED_BYTES])
{
	if (isfinite(change->percent))
		g_strlcat(g_ascii_formatd(text, FORMATTED_BYTES, "%+.2f", change->percent), "%",
			  FORMATTED_BYTES);
	else
		g_strlcpy(text, isnan(change->percent) ? "" : "from 0", FORMATTED_BYTES);
	return text;
}
