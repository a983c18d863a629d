/* A comparison as text: what explains it, a line for each kernel, and the metrics that changed. */
#include <inttypes.h>
#include <math.h>

#include "client/analysis/overview/verdict.h"
#include "client/format/table.h"
#include "client/output/diff/comparison.h"
#include "proto/text/printable.h"

#define EXPLANATIONS_MAX 10
/* A share that moves by less says little, however small it was. */
#define LEAST_POINTS 1

static void append_report(GString *text, char letter, const struct compared_report *compared)
{
	g_string_append_printf(text, "%c: ", letter);
	printable_append(text, compared->name);
	g_string_append_printf(text, ", %" PRIu64 " launch%s", compared->launch_count,
			       compared->launch_count == 1 ? "" : "es");
	for (guint i = 0; i < compared->devices->len; i++)
		printable_append(g_string_append(text, i ? "; " : " on "),
				 compared->devices->pdata[i]);
	g_string_append_c(text, '\n');
}

static void add_change(struct table *table, const char *name, const char *detail,
		       const char *launches, const struct change *change)
{
	char a[FORMATTED_BYTES], b[FORMATTED_BYTES], percent[FORMATTED_BYTES];

	table_add(table, (struct cell[]){ TEXT_CELL(name), TEXT_CELL(detail), TEXT_CELL(launches),
					  TEXT_CELL(change_format_value(change, REPORT_A, a)),
					  TEXT_CELL(change_format_value(change, REPORT_B, b)),
					  TEXT_CELL(change_format_percent(change, percent)) });
}

static void add_duration(struct table *table, const char *name, const char *shapes,
			 const uint64_t counts[REPORT_COUNT], const struct change *change)
{
	g_autofree char *launches = counts[REPORT_A] == counts[REPORT_B]
					    ? g_strdup_printf("%" PRIu64, counts[REPORT_A])
					    : g_strdup_printf("%" PRIu64 " -> %" PRIu64,
							      counts[REPORT_A], counts[REPORT_B]);

	add_change(table, name, shapes, launches, change);
}

static char *describe_shapes(const struct pair *pair)
{
	const struct summary_entry *a = pair->entries[REPORT_A], *b = pair->entries[REPORT_B];
	char texts[REPORT_COUNT][FORMATTED_BYTES];
	const char *before = a ? launch_shape_describe(&a->shape, texts[REPORT_A]) : NULL;
	const char *after = b ? launch_shape_describe(&b->shape, texts[REPORT_B]) : NULL;

	if (!a || !b)
		return g_strdup_printf("%s, %s", a ? before : after, pair_match(pair));
	return g_str_equal(before, after) ? g_strdup(after)
					  : g_strdup_printf("%s -> %s", before, after);
}

static void append_time_split(GString *text, const struct compared_report *reports)
{
	static const struct column columns[] = { TEXT_COLUMN("Time"), NUMBER_COLUMN("A"),
						 NUMBER_COLUMN("B"), NUMBER_COLUMN("Change") };
	struct table table = TEXT_TABLE(text, columns);
	char percent[FORMATTED_BYTES];

	if (isnan(change_of_part(reports, TIME_PART_COUNT).difference))
		return;
	g_string_append_c(text, '\n');
	for (int which = 0; which < REPORT_COUNT; which++) {
		struct verdict_text verdict;

		verdict_init(&verdict, &reports[which].overview);
		g_string_append_printf(text, "%c: %s\n", 'A' + which, verdict.title);
		verdict_finish(&verdict);
	}
	table_begin(&table);
	for (int row = 0; row <= TIME_PART_COUNT; row++) {
		const struct change change =
			change_of_part(reports, row ? row - 1 : TIME_PART_COUNT);
		double a = change.values[REPORT_A].value, b = change.values[REPORT_B].value;
		g_autofree char *name =
			g_strconcat(row && row <= TIME_START_UP ? "  " : "", change.name, NULL);

		if (a > 0 || b > 0)
			table_add(&table, (struct cell[]){ TEXT_CELL(name), TEXT_CELL(TIME_TEXT(a)),
							   TEXT_CELL(TIME_TEXT(b)),
							   TEXT_CELL(change_format_percent(
								   &change, percent)) });
	}
	table_end(&table, "");
}

static void append_explanation(GString *text, const struct explanation *explanation)
{
	const struct change time = change_of_time(explanation->pair);
	g_autofree char *shapes = describe_shapes(explanation->pair);
	char a[FORMATTED_BYTES], b[FORMATTED_BYTES], percent[FORMATTED_BYTES];

	g_string_append_printf(text, "  %s %s: %s to %s", explanation->pair->label, shapes,
			       TIME_TEXT(time.values[REPORT_A].value),
			       TIME_TEXT(time.values[REPORT_B].value));
	if (*change_format_percent(&time, percent))
		g_string_append_printf(text, " (%s)", percent);
	g_string_append_c(text, '\n');
	for (int which = 0; which < REPORT_COUNT; which++)
		for (guint i = 0; i < explanation->advice[which]->len; i++)
			format_append_line(text,
					   which == REPORT_A ? "Advice gone: " : "Advice new: ",
					   explanation->advice[which]->pdata[i]);
	for (guint i = 0; i < explanation->waste->len; i++) {
		const struct change *change = &g_array_index(explanation->waste, struct change, i);

		g_string_append_printf(text, INDENT "%s: %s to %s\n", change->name,
				       change_format_value(change, REPORT_A, a),
				       change_format_value(change, REPORT_B, b));
	}
}

static void append_explanations(GString *text, const struct comparison *comparison)
{
	g_autoptr(GArray) explanations = comparison_explain(comparison);

	if (explanations->len)
		g_string_append(text, "\nWhat changed\n");
	for (guint i = 0; i < MIN(explanations->len, EXPLANATIONS_MAX); i++)
		append_explanation(text, &g_array_index(explanations, struct explanation, i));
	if (explanations->len > EXPLANATIONS_MAX)
		g_string_append_printf(text, "  ... and %u more, which --json and --html show\n",
				       explanations->len - EXPLANATIONS_MAX);
}

static void append_overview(GString *text, const struct comparison *comparison)
{
	const struct compared_report *reports = comparison->reports;
	const struct change total = change_of_total(reports, comparison->pairs);
	const struct change matched = change_of_matched(comparison->pairs);
	static const struct column columns[] = {
		TEXT_COLUMN("Kernel"),       TEXT_COLUMN("Shape"),        NUMBER_COLUMN("Launches"),
		NUMBER_COLUMN("A, nsecond"), NUMBER_COLUMN("B, nsecond"), NUMBER_COLUMN("Change")
	};
	struct table table = TEXT_TABLE(text, columns);

	g_string_append(text, "\nMean duration of a launch\n");
	table_begin(&table);
	for (guint i = 0; i < comparison->pairs->len; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);
		const struct change launches = change_of(pair, LAUNCHES_METRIC);
		const struct change duration = change_of_time(pair);
		g_autofree char *shapes = describe_shapes(pair);

		add_duration(&table, pair->label, shapes, launches.counts, &duration);
	}
	if (isnan(total.difference))
		add_duration(&table, "Sum of matched launches", "", matched.counts, &matched);
	add_duration(&table, "Sum of all launches", "",
		     (uint64_t[]){ reports[REPORT_A].launch_count, reports[REPORT_B].launch_count },
		     &total);
	table_end(&table, "");
}

static bool is_shown(const struct comparison *comparison, const struct change *change)
{
	if (change->values[REPORT_A].absence || change->values[REPORT_B].absence)
		return false;
	for (guint i = 0; i < comparison->checks->len; i++)
		if (g_str_equal(change->name,
				g_array_index(comparison->checks, struct check, i).metric))
			return true;
	if (comparison->is_narrowed)
		return true;
	if (g_str_equal(change_unit(change), "%") && fabs(change->difference) < LEAST_POINTS)
		return false;
	return !(fabs(change->percent) < NOISE_PERCENT) &&
	       (comparison_label(comparison, change->name) ||
		!g_hash_table_size(comparison->reports[REPORT_B].labels));
}

/* In the order of the sections, and then those that are in none. */
static int compare_changes(const void *first, const void *second, void *comparison)
{
	const struct metric_label *a =
		comparison_label(comparison, ((const struct change *)first)->name);
	const struct metric_label *b =
		comparison_label(comparison, ((const struct change *)second)->name);

	return a && b ? (a->order > b->order) - (a->order < b->order) : !a - !b;
}

static void add_metric(struct table *table, const struct change *change,
		       const struct metric_label *label)
{
	const char *a = change->values[REPORT_A].unit, *b = change->values[REPORT_B].unit;
	g_autofree char *unit = g_str_equal(a, b) ? g_strdup(a) : g_strdup_printf("%s -> %s", a, b);

	add_change(table, label ? label->text : change->name, unit, NULL, change);
}

static void append_absences(GString *text, const GArray *changes, int which)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct page_row));

	for (guint i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		g_array_append_vals(rows, &(struct page_row){ change->name, change->values[which] },
				    1);
	}

	g_autofree char *absences =
		page_describe_absent_rows((struct page_row *)rows->data, rows->len);
	format_append_line(
		text, which == REPORT_A ? "Not measured in A: " : "Not measured in B: ", absences);
}

static bool lacks_launches(const struct pair *pair, const struct change *change)
{
	for (int which = 0; which < REPORT_COUNT; which++)
		if (change->counts[which] &&
		    change->counts[which] < pair->entries[which]->launch_count)
			return true;
	return false;
}

static void append_count(GString *text, const char *caption, unsigned count)
{
	if (count)
		g_string_append_printf(text, INDENT "%s: %u metric%s\n", caption, count,
				       count == 1 ? "" : "s");
}

static void append_pair(GString *text, const struct comparison *comparison, const struct pair *pair)
{
	g_autoptr(GArray) changes = change_list(pair);
	g_autofree char *shapes = describe_shapes(pair);
	unsigned lesser_count = 0, steady_count = 0, incomplete_count = 0;
	static const struct column columns[] = {
		TEXT_COLUMN("Metric Name"), TEXT_COLUMN("Metric Unit"), NUMBER_COLUMN(NULL),
		NUMBER_COLUMN("A"),         NUMBER_COLUMN("B"),         NUMBER_COLUMN("Change")
	};
	struct table table = TEXT_TABLE(text, columns);

	printable_append(g_string_append(text, "\n  "), pair_subject(pair)->name);
	g_string_append_printf(text, " %s\n", shapes);
	g_array_sort_with_data(changes, compare_changes, (void *)comparison);
	table_begin(&table);
	for (guint i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		incomplete_count += lacks_launches(pair, change);
		if (is_shown(comparison, change))
			add_metric(&table, change, comparison_label(comparison, change->name));
		else if (fabs(change->percent) >= NOISE_PERCENT)
			lesser_count++;
		else
			steady_count += !isnan(change->percent);
	}
	table_end(&table, INDENT);
	append_count(text, "Lesser changes, which --json shows", lesser_count);
	append_count(text, "Within " G_STRINGIFY(NOISE_PERCENT) "%", steady_count);
	append_count(text, "Measured in only some launches", incomplete_count);
	for (int which = 0; which < REPORT_COUNT; which++)
		append_absences(text, changes, which);
}

void comparison_write_text(FILE *out, const struct comparison *comparison)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (int which = 0; which < REPORT_COUNT; which++)
		append_report(text, 'A' + which, &comparison->reports[which]);
	append_time_split(text, comparison->reports);
	append_explanations(text, comparison);
	append_overview(text, comparison);
	fputs(text->str, out);
	/* A trace has no metric but the duration. */
	if (comparison->reports[REPORT_A].overview.is_trace ||
	    comparison->reports[REPORT_B].overview.is_trace)
		return;
	for (guint i = 0; i < comparison->pairs->len; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);

		if (!pair->entries[REPORT_A] || !pair->entries[REPORT_B])
			continue;
		append_pair(g_string_truncate(text, 0), comparison, pair);
		fputs(text->str, out);
	}
}
