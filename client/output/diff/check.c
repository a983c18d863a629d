#include "client/output/diff/check.h"

#include <inttypes.h>
#include <math.h>

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"

/* A change of exactly the bound, such as 1.05 against 1, must not turn on binary rounding. */
#define RELATIVE_TOLERANCE 1e-12

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

static bool refuse(const char *text, const char *at, const char *cause, GError **error)
{
	return fail(error, "--fail-if '%s', at character %td: %s.", text, at - text + 1, cause);
}

static bool parse_bound(struct check *check, const char *at, GError **error)
{
	const char *text = check->condition;
	char *end;

	if (*at != '+' && *at != '-')
		return refuse(text, at, "expected a change with its sign, such as +5% or -1000",
			      error);
	check->bound = g_ascii_strtod(at, &end);
	if (end == at || strspn(at, G_CSET_DIGITS "+-.eE") < (size_t)(end - at))
		return refuse(text, at + 1, "expected a decimal number", error);
	if (!isfinite(check->bound))
		return refuse(text, at + 1, "the number is too large", error);
	at = skip_blanks(end);
	check->is_relative = *at == '%';
	at = skip_blanks(at + check->is_relative);
	return !*at || refuse(text, at,
			      check->is_relative
				      ? "expected the end; give each condition its own --fail-if"
				      : "expected % or the end; the number is in the metric's unit",
			      error);
}

static void remark_clear(void *remark)
{
	g_free(((struct remark *)remark)->text);
}

bool check_init(struct check *check, const char *text, GError **error)
{
	const char *at = skip_blanks(text);
	size_t length = strspn(at, METRIC_NAME_CHARACTERS);

	*check = (struct check){ text, g_strndup(at, length),
				 .remarks = g_array_new(false, false, sizeof(struct remark)) };
	g_array_set_clear_func(check->remarks, remark_clear);
	if (!length)
		return refuse(text, at, "expected a metric's name", error);
	at = skip_blanks(at + length);
	if (*at != '>' && *at != '<')
		return refuse(text, at,
			      *at ? "expected >, >=, < or <="
				  : "expected >, >=, < or <=; a shell needs quotes around them",
			      error);
	check->is_upper_bound = *at++ == '>';
	check->includes_bound = *at == '=';
	return parse_bound(check, skip_blanks(at + check->includes_bound), error);
}

/* The change must have a difference. */
static bool condition_holds(const struct check *check, const struct change *change)
{
	double amount = check->is_relative ? change->percent : change->difference;

	if (fabs(amount - check->bound) <= RELATIVE_TOLERANCE * fabs(check->bound))
		return check->includes_bound;
	return (amount > check->bound) == check->is_upper_bound;
}

void check_finish(struct check *check)
{
	g_free(check->metric);
	g_array_unref(check->remarks);
}

PRINTF_LIKE(4)
static void add_remark(struct check *check, enum check_result result, int pair, const char *format,
		       ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct remark remark = { result, pair, g_strdup_vprintf(format, arguments) };
	va_end(arguments);
	g_array_append_val(check->remarks, remark);
	check->result = MAX(check->result, result);
}

static void judge_change(struct check *check, int index, const struct pair *pair,
			 const struct change *change)
{
	char a[FORMATTED_BYTES], b[FORMATTED_BYTES], percent[FORMATTED_BYTES];
	const char *unit = change_unit(change);

	check->judged_count++;
	if (condition_holds(check, change))
		add_remark(check, CHECK_FAILED, index, "%s to %s%s%s (%s)",
			   change_format_value(change, REPORT_A, a),
			   change_format_value(change, REPORT_B, b), *unit ? " " : "", unit,
			   change_format_percent(change, percent));
	for (int which = 0; which < REPORT_COUNT; which++)
		if (pair->entries[which] &&
		    change->counts[which] < pair->entries[which]->launch_count)
			add_remark(check, CHECK_PASSED, index,
				   "%c has a value for only %" PRIu64 " of its %" PRIu64
				   " launches",
				   'A' + which, change->counts[which],
				   pair->entries[which]->launch_count);
}

static void judge_pair(struct check *check, int index, const struct pair *pair)
{
	const struct change change = change_of(pair, check->metric);
	const struct metric_value *a = &change.values[REPORT_A], *b = &change.values[REPORT_B];

	if (!isnan(change.difference))
		judge_change(check, index, pair, &change);
	else if (!pair->entries[REPORT_A] || !pair->entries[REPORT_B])
		add_remark(check, CHECK_NOT_JUDGED, index, "it is %s", pair_match(pair));
	else if (a->absence || b->absence)
		add_remark(check, CHECK_NOT_JUDGED, index, "%c has no value (%s)",
			   a->absence ? 'A' : 'B', a->absence ? a->absence : b->absence);
	else
		add_remark(check, CHECK_NOT_JUDGED, index, "its unit is '%s' in A and '%s' in B",
			   a->unit, b->unit);
}

/* One remark for a misspelt name serves better than one for each kernel. */
static bool check_metric(struct check *check, const struct compared_report reports[REPORT_COUNT],
			 const struct pair *sample)
{
	const char *metric = check->metric;
	const struct change change = change_of(sample, metric);
	struct nearest nearest;

	if (change.counts[REPORT_A] || change.counts[REPORT_B] || g_str_equal(metric, TIME_METRIC))
		return true;
	nearest_init(&nearest, metric);
	for (int which = 0; which < REPORT_COUNT; which++) {
		GHashTableIter iterator;
		void *name;

		if (g_hash_table_contains(reports[which].descriptions, metric))
			return true;
		g_hash_table_iter_init(&iterator, reports[which].descriptions);
		while (g_hash_table_iter_next(&iterator, &name, NULL))
			nearest_offer(&nearest, name);
	}
	add_remark(check, CHECK_NOT_JUDGED, -1, "neither report has this metric%s%s",
		   nearest.best ? "; the nearest is " : "", nearest.best ? nearest.best : "");
	return false;
}

void check_evaluate(struct check *check, const struct compared_report reports[REPORT_COUNT],
		    const GArray *pairs)
{
	for (int which = 0; which < REPORT_COUNT; which++)
		if (reports[which].why_partial)
			add_remark(check, CHECK_NOT_JUDGED, -1,
				   "%c is partial, so launches may be missing", 'A' + which);
	if (!pairs->len)
		add_remark(check, CHECK_NOT_JUDGED, -1, "there are no launches to compare");
	else if (check_metric(check, reports, &g_array_index(pairs, struct pair, 0)))
		for (guint i = 0; i < pairs->len; i++)
			judge_pair(check, i, &g_array_index(pairs, struct pair, i));
}

static void announce_remark(const char *condition, const struct remark *remark, const GArray *pairs)
{
	static const char *const verbs[] = { [CHECK_PASSED] = "has fewer values",
					     [CHECK_NOT_JUDGED] = "cannot be judged",
					     [CHECK_FAILED] = "fails" };
	enum notice_level level = remark->result ? NOTICE_ERROR : NOTICE_WARNING;
	g_autoptr(GString) subject = g_string_new(NULL);

	if (remark->pair >= 0) {
		const struct summary_entry *entry =
			pair_subject(&g_array_index(pairs, struct pair, remark->pair));
		char shape[FORMATTED_BYTES];

		g_string_printf(subject, " for %s %s", entry->name,
				launch_shape_describe(&entry->shape, shape));
	}
	notice(level, "--fail-if '%s' %s%s: %s.", condition, verbs[remark->result], subject->str,
	       remark->text);
}

void check_announce(const struct check *check, const GArray *pairs)
{
	for (guint i = 0; i < check->remarks->len; i++)
		announce_remark(check->condition, &g_array_index(check->remarks, struct remark, i),
				pairs);
	if (check->result == CHECK_PASSED)
		notice(NOTICE_PROGRESS, "--fail-if '%s' passes for %u kernel%s", check->condition,
		       check->judged_count, check->judged_count == 1 ? "" : "s");
}

const char *check_result_name(enum check_result result)
{
	static const char *const names[] = { [CHECK_PASSED] = "passed",
					     [CHECK_NOT_JUDGED] = "not judged",
					     [CHECK_FAILED] = "failed" };

	return names[result];
}
