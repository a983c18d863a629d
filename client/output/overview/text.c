/* The overview on one screen: at most 50 lines of 120 columns, whatever the report holds. */
#include <math.h>

#include "client/analysis/overview/next_steps.h"
#include "client/analysis/overview/verdict.h"
#include "client/base/name_list.h"
#include "client/output/overview/printout.h"

#define PAGE_COLUMNS 120
#define TABLE_ROWS 15
#define EVIDENCE_LINES 5
#define STEP_LINES 2

/* What the columns take with their gaps, if their numbers are as long as they can be. */
#define TIME_COLUMNS 29
#define BOUND_COLUMNS 29
/* What callers get of the room that the bounds leave. */
#define SPARE_COLUMNS 10

#define LEAST_OPERATOR_COLUMNS 6

static void append_line(GString *text, const char *indent, const char *content)
{
	g_autofree char *cut = format_cut(content, PAGE_COLUMNS - strlen(indent));

	g_string_append_printf(text, "%s%s\n", indent, cut);
}

/* What does not fit is cut from the last line. */
static void append_paragraph(GString *text, const char *indent, const char *content, int lines)
{
	g_auto(GStrv) words = g_strsplit_set(content, " \t\n", 0);
	g_autoptr(GString) line = g_string_new(NULL);

	for (char **word = words; *word; word++) {
		if (lines > 1 && line->len &&
		    strlen(indent) + format_width(line->str) + 1 + format_width(*word) >
			    PAGE_COLUMNS) {
			append_line(text, indent, line->str);
			g_string_truncate(line, 0);
			lines--;
		}
		g_string_append(g_string_append(line, line->len ? " " : ""), *word);
	}
	if (line->len)
		append_line(text, indent, line->str);
}

static void append_verdict(GString *text, const struct overview *overview)
{
	struct verdict_text verdict;

	verdict_init(&verdict, overview);

	g_autofree char *evidence = name_list_join(verdict.evidence, " ");
	append_line(text, "", verdict.title);
	append_paragraph(text, "  ", evidence, EVIDENCE_LINES);
	verdict_finish(&verdict);
}

/* What the table ends with. */
enum last_column {
	LAST_NONE,
	LAST_RANGE,
	LAST_CALLER,
	LAST_TRAFFIC,
};

static const struct {
	const char *heading;
	size_t columns;
} last_columns[] = {
	[LAST_RANGE] = { "Range", 20 },
	[LAST_CALLER] = { "Launched by", 30 },
	[LAST_TRAFFIC] = { "DRAM", 20 },
};

/* Ranges that the user has named say more than a line, and less than an operator with its line. */
static enum last_column choose_last(const struct overview *overview, enum grouping grouping)
{
	bool has_operators = overview_has_groups(overview, GROUPING_OPERATOR);

	if (grouping != GROUPING_KERNEL && overview->total.counted_ns > 0)
		return LAST_TRAFFIC;
	if (grouping != GROUPING_KERNEL)
		return has_operators ? LAST_CALLER : LAST_NONE;
	if (!has_operators && overview_has_groups(overview, GROUPING_RANGE))
		return LAST_RANGE;
	return has_operators || overview_has_groups(overview, GROUPING_LINE) ? LAST_CALLER
									     : LAST_NONE;
}

/* A line's number is at its end, so a caller loses its middle. For g_free(). */
static char *cut_caller(const char *caller, size_t columns)
{
	const char *line = strrchr(caller, ' ');
	size_t line_columns = line ? format_width(line) : 0;

	if (!line || line_columns + LEAST_OPERATOR_COLUMNS > columns)
		return format_cut(line && format_width(caller) > columns ? line + 1 : caller,
				  columns);

	g_autofree char *operator_name = g_strndup(caller, line - caller);
	g_autofree char *cut = format_cut(operator_name, columns - line_columns);
	return g_strconcat(cut, line, NULL);
}

/* For g_free(). */
static char *describe_last(const struct overview_row *row, enum last_column last, size_t width)
{
	enum launcher_kind kind = last == LAST_RANGE ? LAUNCHER_RANGE : LAUNCHER_CALLER;
	const char *launcher = overview_launcher(row, kind);
	guint others = g_hash_table_size(row->launchers[kind]) - 1;

	if (last == LAST_TRAFFIC)
		return row->figures.counted_ns > 0
			       ? g_format_size(
					 (guint64)fmin(fmax(row->figures.dram_bytes, 0), 1e18))
			       : NULL;
	if (!launcher || last == LAST_NONE)
		return NULL;

	const char *slash = strrchr(launcher, '/');
	g_autofree char *more = others ? g_strdup_printf(" +%u", others) : g_strdup("");
	size_t columns = width - strlen("  ") - strlen(more);
	g_autofree char *name =
		last == LAST_CALLER ? cut_caller(launcher, columns)
				    : format_cut(slash && slash[1] ? slash + 1 : launcher, columns);
	return g_strconcat(name, more, NULL);
}

static const char *why_no_groups(const struct overview *overview, enum grouping grouping)
{
	if (grouping == GROUPING_RANGE)
		return overview->tracks_ranges || overview->is_trace
			       ? "No launch was made within an NVTX range."
			       : "The report has no ranges. Profile with --nvtx to record them.";
	if (!overview->tracks_callers)
		return "The report has no callers. Run the program with --callers yes to record "
		       "them.";
	return grouping == GROUPING_LINE       ? "No launch has a known line or function."
	       : grouping == GROUPING_OPERATOR ? "No launch was made within an operator of PyTorch."
					       : "No launch was made within a module of PyTorch.";
}

static void add_row(struct table *table, const struct overview *overview, const struct figures *of,
		    double share_pct, const char *label, const char *last)
{
	enum bound bound = figures_bound(of);
	bool has_bound = bound != BOUND_COUNT;
	g_autofree char *share =
		of->timed_count && !isnan(share_pct) ? g_strdup_printf("%.1f%%", share_pct) : NULL;
	g_autofree char *roof = has_bound ? g_strdup_printf("%.0f%%", figures_roof_pct(of)) : NULL;

	table_add(table,
		  (struct cell[]){ TEXT_CELL(label), COUNT_CELL(of->launch_count),
				   TEXT_CELL(of->timed_count ? TIME_TEXT(of->time_ns) : NULL),
				   TEXT_CELL(share), TEXT_CELL(bound_name(overview, bound)),
				   TEXT_CELL(roof),
				   TEXT_CELL(has_bound ? TIME_TEXT(of->saving_ns) : NULL),
				   TEXT_CELL(last) });
}

static void append_rows(GString *text, const struct overview *overview, enum grouping grouping)
{
	static const char *const headings[GROUPING_COUNT] = { "Kernel", "Operator", "Module",
							      "Line", "Range" };
	const GPtrArray *rows = overview->rows[grouping];
	bool has_bounds = figures_bound(&overview->total) != BOUND_COUNT;
	enum last_column kind = choose_last(overview, grouping);
	size_t last_width = last_columns[kind].columns +
			    (kind == LAST_CALLER && !has_bounds ? SPARE_COLUMNS : 0);
	const struct column columns[] = {
		TEXT_COLUMN(headings[grouping]),
		NUMBER_COLUMN("Launches"),
		NUMBER_COLUMN("Time"),
		NUMBER_COLUMN("Share"),
		TEXT_COLUMN(has_bounds ? "Bound by" : NULL),
		NUMBER_COLUMN(has_bounds ? "Roof" : NULL),
		NUMBER_COLUMN(has_bounds ? "To gain" : NULL),
		{ .text_heading = last_columns[kind].heading, .is_number = kind == LAST_TRAFFIC },
	};
	g_autoptr(GPtrArray) labels = overview_label_rows(
		overview, grouping,
		PAGE_COLUMNS - TIME_COLUMNS - has_bounds * BOUND_COLUMNS - last_width);
	g_autoptr(GString) lines = g_string_new(NULL);
	struct table table = TEXT_TABLE(lines, columns);
	guint shown = rows->len > TABLE_ROWS + 1 ? TABLE_ROWS : rows->len;
	struct figures rest = { 0 };
	double rest_pct = 0;

	table_begin(&table);
	for (guint i = 0; i < rows->len; i++) {
		const struct overview_row *row = rows->pdata[i];
		g_autofree char *last = i < shown ? describe_last(row, kind, last_width) : NULL;

		if (i < shown) {
			add_row(&table, overview, &row->figures, overview_share_pct(overview, row),
				labels->pdata[i], last);
		} else {
			figures_add(&rest, &row->figures);
			rest_pct += overview_share_pct(overview, row);
		}
	}

	g_autofree char *more = g_strdup_printf("%u more", rows->len - shown);
	if (rest.launch_count)
		add_row(&table, overview, &rest, rest_pct, more, "");
	table_end(&table, "");

	g_auto(GStrv) split = g_strsplit(g_strchomp(lines->str), "\n", 0);
	g_string_append_c(text, '\n');
	for (char **line = split; *line; line++)
		append_line(text, "", *line);
	if (has_bounds)
		append_line(text, "",
			    "Roof is how near its peak the busiest unit runs, and To gain is the "
			    "time that reaching it would save.");
	if (overview->why_no_bound) {
		g_autofree char *why =
			g_strdup_printf("%s: %s.",
					has_bounds ? "Some launches have no bound"
						   : "Nothing shows what bounds the launches, as a "
						     "throughput is absent",
					overview->why_no_bound);

		append_paragraph(text, "", why, 2);
	}
	if (grouping != GROUPING_KERNEL && !overview_has_groups(overview, grouping))
		append_line(text, "", why_no_groups(overview, grouping));
	else if (grouping == GROUPING_KERNEL && overview_has_groups(overview, GROUPING_OPERATOR))
		append_line(text, "",
			    "--group-by operator, module or line adds the launches up by who made "
			    "them.");
}

static void append_steps(GString *text, const struct overview *overview)
{
	g_autoptr(GPtrArray) labels =
		overview_label_rows(overview, GROUPING_KERNEL, PAGE_COLUMNS / 2);
	g_autoptr(GArray) steps = next_steps_choose(overview, labels);

	if (steps->len)
		g_string_append(text, "\nNext steps\n");
	for (guint i = 0; i < steps->len; i++) {
		const struct next_step *step = &g_array_index(steps, struct next_step, i);
		g_autofree char *number = g_strdup_printf("  %u. ", i + 1);
		g_autofree char *title = isnan(step->stake_ns)
						 ? g_strdup(step->title)
						 : g_strdup_printf("%s (up to %s)", step->title,
								   TIME_TEXT(step->stake_ns));
		g_autofree char *both = g_strdup_printf("%s. %s", title, step->text);
		size_t start = text->len;

		append_paragraph(text, "     ", both, STEP_LINES + 1);
		g_string_overwrite(text, start, number);
		append_line(text, g_str_has_prefix(step->command, "acu ") ? "     $ " : "     >>> ",
			    step->command);
	}
}

void overview_append_text(GString *text, const struct overview *overview, enum grouping grouping)
{
	if (!overview->command)
		return;
	append_verdict(text, overview);
	if (overview->total.launch_count)
		append_rows(text, overview, grouping);
	append_steps(text, overview);
	g_string_append(text, overview->is_trace
				      ? "\n--page summary lists every call, range, copy and "
					"kernel; --html FILE writes a page to explore.\n"
				      : "\n--page details prints every launch; --html FILE writes "
					"a page to explore.\n");
}
