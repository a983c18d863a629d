#include "client/output/diff/change.h"

#include <math.h>

static struct change conclude(struct change change)
{
	const struct metric_value *a = &change.values[REPORT_A], *b = &change.values[REPORT_B];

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

/* Without a name, it compares the time. */
static struct change compare(const struct pair *pair, const char *name, guint hint)
{
	struct change change = { .name = name ? name : DURATION_METRIC };

	for (int which = 0; which < REPORT_COUNT; which++) {
		const struct summary_entry *entry = pair->entries[which];
		const struct summary_row *row = !entry ? NULL
						: name ? compared_report_find_row(entry, name, hint)
						       : &entry->time;
		const char *absence = entry ? "it was not collected" : "it has no such kernel";

		change.values[which] =
			row ? mean_of(row)
			    : (struct metric_value){ change.name, "", NAN, .absence = absence };
		change.counts[which] = row ? row->count : 0;
	}
	return conclude(change);
}

struct change change_of(const struct pair *pair, const char *name)
{
	struct change change = { .name = name };

	if (g_str_equal(name, TIME_METRIC))
		return change_of_time(pair);
	if (!g_str_equal(name, LAUNCHES_METRIC))
		return compare(pair, name, 0);
	for (int which = 0; which < REPORT_COUNT; which++) {
		change.counts[which] =
			pair->entries[which] ? pair->entries[which]->launch_count : 0;
		change.values[which] =
			(struct metric_value){ name, "", change.counts[which], .absence = NULL };
	}
	return conclude(change);
}

struct change change_of_time(const struct pair *pair)
{
	return compare(pair, NULL, 0);
}

struct change change_of_waste(const struct compared_report reports[REPORT_COUNT],
			      const struct pair *pair, enum waste waste)
{
	struct change change = { 0 };

	for (int which = 0; which < REPORT_COUNT; which++)
		change.values[which] = findings_waste(
			g_hash_table_lookup(reports[which].findings, pair->entries[which]), waste,
			&change.counts[which]);
	change.name = change.values[REPORT_A].name;
	return conclude(change);
}

struct change change_of_part(const struct compared_report reports[REPORT_COUNT],
			     enum time_part part)
{
	static const char *const names[] = { "Kernels",      "Communication", "Copies and fills",
					     "Short pauses", "Long pauses",   "Start-up",
					     "Steady work" };
	struct change change = { .name = names[part] };

	for (int which = 0; which < REPORT_COUNT; which++) {
		const struct time_split *time = &reports[which].overview.time;
		const char *absence =
			reports[which].overview.is_trace ? time->absence : "it is no trace";
		double ns = part == TIME_PART_COUNT ? time_split_steady_ns(time) : time->ns[part];

		change.values[which] =
			(struct metric_value){ change.name, "nsecond", absence ? NAN : ns,
					       .absence = absence };
		change.counts[which] = !absence;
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

struct change change_of_total(const struct compared_report reports[REPORT_COUNT],
			      const GArray *pairs)
{
	struct change change = { .name = DURATION_METRIC };

	for (int which = 0; which < REPORT_COUNT; which++) {
		double total = compared_report_total_duration(&reports[which]);
		const char *absence = reports[which].launch_count ? "a launch has no duration"
								  : "it has no launches";

		change.values[which] =
			(struct metric_value){ change.name, "nsecond", total,
					       .absence = isnan(total) ? absence : NULL };
		change.counts[which] = isnan(total) ? 0 : reports[which].launch_count;
	}
	change.difference = change.percent = NAN;
	return change_is_in_any(pairs, LAUNCHES_METRIC) ? change : conclude(change);
}

struct change change_of_matched(const GArray *pairs)
{
	struct change change = { .name = DURATION_METRIC };
	double sums[REPORT_COUNT] = { 0 };
	uint64_t count = 0;

	for (guint i = 0; i < pairs->len; i++) {
		struct change own = change_of_time(&g_array_index(pairs, struct pair, i));
		uint64_t weight = MIN(own.counts[REPORT_A], own.counts[REPORT_B]);

		if (isnan(own.difference))
			continue;
		count += weight;
		for (int which = 0; which < REPORT_COUNT; which++)
			sums[which] += (double)weight * own.values[which].value;
	}
	for (int which = 0; which < REPORT_COUNT; which++) {
		change.values[which] = (struct metric_value){
			change.name, "nsecond", count ? sums[which] : NAN,
			.absence = count ? NULL : "no kernel is timed in both reports"
		};
		change.counts[which] = count;
	}
	return conclude(change);
}

GArray *change_list(const struct pair *pair)
{
	GArray *changes = g_array_new(false, false, sizeof(struct change));
	const struct summary_entry *b = pair->entries[REPORT_B];

	for (int which = REPORT_B; which >= REPORT_A; which--) {
		const struct summary_entry *entry = pair->entries[which];

		for (guint i = 0; entry && i < entry->rows->len; i++) {
			const char *name = g_array_index(entry->rows, struct summary_row, i).name;

			if (which == REPORT_A && b && compared_report_find_row(b, name, i))
				continue;

			struct change change = compare(pair, name, i);
			g_array_append_val(changes, change);
		}
	}
	return changes;
}

const char *change_unit(const struct change *change)
{
	return change->values[change->values[REPORT_B].absence ? REPORT_A : REPORT_B].unit;
}

char *change_format_value(const struct change *change, int which, char text[FORMATTED_BYTES])
{
	if (!change->values[which].absence)
		return format_value(&change->values[which], text);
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
