#include "client/run/explanation.h"

#include <inttypes.h>

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/cli/range_expression.h"
#include "client/run/target.h"
#include "proto/filter/launch_filter.h"
#include "proto/filter/range_match.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/text/nearest.h"

#define NAMES_LISTED 20
#define NAME_BYTES_SHOWN 200

static const char *const causes[VERDICT_KINDS] = {
	[VERDICT_ACCEPTED] = "chosen, but lost before they were measured",
	[VERDICT_PROFILER_STOPPED] =
		("made while the profiler was stopped; the program must call profiler "
		 "start, or use --disable-profiler-start-stop"),
	[VERDICT_BEFORE_MATCH] = "skipped by --launch-skip-before-match",
	[VERDICT_OTHER_DEVICE] = "on hardware that --devices leaves out",
	[VERDICT_NOT_INCLUDED] = "outside the ranges of --",
	[VERDICT_EXCLUDED] = "inside the ranges of --",
	[VERDICT_OTHER_NAME] = "rejected by --kernel-name",
	[VERDICT_OTHER_ID] = "rejected by --kernel-id",
	[VERDICT_OTHER_CALLER] = "rejected by --operator or --module",
	[VERDICT_NOT_PICKED] = "not among those that --top picked from the first run",
	[VERDICT_SKIPPED] = "matched, but skipped by --launch-skip",
	[VERDICT_ENOUGH_SAMPLES] = "beyond --samples-per-kernel",
	[VERDICT_OUT_OF_TIME] = "beyond --time-budget",
	[VERDICT_COUNT_REACHED] = "beyond --launch-count",
	[VERDICT_UNSUPPORTED] = "made by calls that acu does not profile",
};

static uint64_t count_of(const Acu__FilterStats *tally, enum verdict verdict)
{
	return verdict < tally->n_verdicts ? tally->verdicts[verdict] : 0;
}

static void list_names(const char *what, const GPtrArray *names)
{
	for (guint i = 0; i < names->len && i < NAMES_LISTED; i++)
		notice(NOTICE_WARNING, "%s seen: %.*s", what, NAME_BYTES_SHOWN,
		       (char *)names->pdata[i]);
	if (names->len > NAMES_LISTED)
		notice(NOTICE_WARNING, "... and %u more.", names->len - NAMES_LISTED);
}

static bool matches_any(const char *wanted, Acu__Filter__NameBase base,
			const Acu__FilterStats *tally)
{
	Acu__Filter rules = ACU__FILTER__INIT;
	char unused[PATTERN_ERROR_BYTES];
	struct launch_filter filter;
	Acu__NameVerdict verdict = ACU__NAME_VERDICT__INIT;

	rules.kernel_name = (char *)wanted;
	rules.name_base = base;
	if (!launch_filter_init(&filter, &rules, NULL, unused))
		for (size_t i = 0; i < tally->n_functions && !verdict.matches_kernel_name; i++)
			if (!launch_filter_judge_name(&filter, tally->functions[i], &verdict))
				break;
	launch_filter_finish(&filter);
	return verdict.matches_kernel_name;
}

/* Returns whether some base has a match. */
static bool suggest_base(const char *wanted, const char *lead, Acu__Filter__NameBase current,
			 const Acu__FilterStats *tally)
{
	static const char *const bases[] = { "function", "demangled", "mangled" };

	for (Acu__Filter__NameBase step = 0; step < COUNT_OF(bases); step++) {
		Acu__Filter__NameBase base = (current + step) % COUNT_OF(bases);

		if (matches_any(wanted, base, tally)) {
			notice(NOTICE_WARNING, "%s'%s' would match%s%s.", lead, wanted,
			       step ? " with --kernel-name-base " : "", step ? bases[base] : "");
			return true;
		}
	}
	return false;
}

static bool has_any(const Acu__FilterStats *tally, enum verdict first, enum verdict last)
{
	while (first <= last && !count_of(tally, first))
		first++;
	return first <= last;
}

static void explain_matching_name(enum verdict verdict, const Acu__FilterStats *tally)
{
	bool has_earlier_cause = has_any(tally, VERDICT_BEFORE_MATCH, verdict - 1);

	if (verdict == VERDICT_OTHER_ID)
		notice(NOTICE_WARNING,
		       "The name does match, so the context, stream or invocation does not%s. "
		       "Invocations count from 1; --csv shows contexts and streams.",
		       has_earlier_cause ? ", or a filter above left those launches out" : "");
	else if (has_earlier_cause)
		notice(NOTICE_WARNING,
		       "The name does match, but a filter above left those launches out.");
}

static void explain_name(enum verdict verdict, const char *wanted, Acu__Filter__NameBase base,
			 const Acu__FilterStats *tally)
{
	const char *expression = pattern_expression_of(wanted);
	g_autofree char *as_expression = g_strconcat(PATTERN_PREFIX, wanted, NULL);
	g_autoptr(GPtrArray) names = name_list_create();

	if (matches_any(wanted, base, tally)) {
		explain_matching_name(verdict, tally);
		return;
	}
	for (size_t i = 0; i < tally->n_functions; i++)
		name_list_add(names, function_name_in_base(tally->functions[i], base));

	const char *nearest = name_list_nearest(names, expression ? expression : wanted);
	if (!suggest_base(wanted, "The name ", base, tally) &&
	    (expression ||
	     !suggest_base(as_expression, "A plain name must match in full, but ", base, tally)) &&
	    nearest)
		notice(NOTICE_WARNING, "The nearest name is %.*s.", NAME_BYTES_SHOWN, nearest);
	list_names("Name", names);
}

/* For an expression with a name that no range of its kind and domain had. */
static void suggest_range(const char *option, const Acu__RangeExpression *expression,
			  const Acu__FilterStats *tally)
{
	for (size_t i = 0; i < expression->n_terms; i++) {
		const Acu__RangeTerm *term = expression->terms[i];
		const Acu__Range *closest = NULL;
		bool was_seen = term->kind != ACU__RANGE_TERM__KIND__NAME;
		struct nearest nearest;

		nearest_init(&nearest, term->name);
		for (size_t j = 0; j < tally->n_ranges; j++) {
			const Acu__Range *range = tally->ranges[j];

			was_seen |= range_is_of_kind(expression, range) &&
				    range_name_matches(expression, term->name, range->name);
			nearest_offer(&nearest, range->name);
			closest = nearest.best == range->name ? range : closest;
		}
		if (was_seen || !closest)
			continue;

		g_autofree char *corrected = range_expression_for(closest);
		notice(NOTICE_WARNING, "Did you mean --%s '%s'?%s", option, corrected,
		       !closest->is_pushed == !expression->is_stack ? ""
		       : closest->is_pushed                         ? " A pushed range needs a '/'."
					    : " A started range takes no '/'.");
	}
}

static void explain_ranges(const char *option, const Acu__Filter *rules,
			   const Acu__FilterStats *tally)
{
	g_autoptr(GPtrArray) names = name_list_create();

	if (!tally->n_ranges)
		notice(NOTICE_WARNING, "No range was open at any of them.");
	for (size_t i = 0; i < rules->n_includes; i++)
		suggest_range(option, rules->includes[i], tally);
	for (size_t i = 0; i < tally->n_ranges; i++) {
		g_autofree char *name = range_expression_for(tally->ranges[i]);

		name_list_add(names, name);
	}
	list_names("Range", names);
}

static void suggest_nodes(const struct options *options, const Acu__FilterStats *tally)
{
	for (size_t i = 0; i < tally->n_functions; i++) {
		if (!g_str_equal(tally->functions[i]->mangled, GRAPH_FUNCTION_NAME))
			continue;
		if (options->graph_profiling == ACU__SETTINGS__GRAPH_PROFILING__NODE)
			notice(NOTICE_WARNING,
			       "With --graph-profiling node, filters see the kernels of a graph, "
			       "and not the name " GRAPH_FUNCTION_NAME ".");
		else
			notice(NOTICE_WARNING,
			       "A graph is one launch, named " GRAPH_FUNCTION_NAME
			       ". To filter the kernels in it, use --graph-profiling node.");
	}
}

static void suggest_remedy(const struct options *options, const Acu__Filter *rules,
			   enum verdict verdict, const Acu__FilterStats *tally)
{
	if (verdict == VERDICT_NOT_INCLUDED && tally->missed_by_thread)
		notice(NOTICE_WARNING,
		       "%" PRIu64 " of them came while another thread was in the range. Add "
		       "--hgtx-scope process.",
		       tally->missed_by_thread);
	/* A filter that let some launch through needs no correction. Ranges are one filter. */
	if (count_of(tally, VERDICT_ACCEPTED) ||
	    has_any(tally, MAX(verdict, VERDICT_EXCLUDED) + 1, VERDICT_COUNT_REACHED))
		return;
	if (verdict == VERDICT_NOT_INCLUDED)
		explain_ranges(options->include_option, rules, tally);
	else if (verdict == VERDICT_OTHER_NAME)
		explain_name(verdict, rules->kernel_name, rules->name_base, tally);
	else if (verdict == VERDICT_OTHER_ID && rules->kernel_id)
		explain_name(verdict, rules->kernel_id->name, rules->name_base, tally);
	else if (verdict == VERDICT_OTHER_CALLER)
		notice(NOTICE_WARNING, "acu --trace --group-by %s lists the names.",
		       *rules->module ? "module" : "operator");
	if (verdict >= VERDICT_OTHER_NAME && verdict <= VERDICT_OTHER_CALLER)
		suggest_nodes(options, tally);
}

/* In the range modes, these are verdicts on a range, and the others on a launch outside any. */
static bool counts_ranges(enum verdict verdict)
{
	return verdict != VERDICT_PROFILER_STOPPED && verdict != VERDICT_NOT_INCLUDED &&
	       verdict != VERDICT_UNSUPPORTED && verdict != VERDICT_OTHER_DEVICE;
}

static void explain_missing_range(const struct options *options, const Acu__FilterStats *tally)
{
	for (enum verdict verdict = 0; verdict < VERDICT_KINDS; verdict++)
		if ((counts_ranges(verdict) || verdict == VERDICT_OTHER_DEVICE) &&
		    count_of(tally, verdict))
			return;
	/* A range was named, and the reason why it did not match has been given. */
	if (count_of(tally, VERDICT_NOT_INCLUDED))
		return;
	notice(NOTICE_WARNING,
	       "No range was defined. Put the work between profiler start and stop calls%s, or "
	       "name an HGTX range with --hgtx-include.",
	       options->ignore_profiler_calls ? " and drop --disable-profiler-start-stop" : "");
}

static void state_cause(const struct options *options, enum verdict verdict, uint64_t count)
{
	bool is_range_mode = replay_mode_measures_ranges(options->replay_mode);
	const char *subject = count == 1 ? "launch was" : "launches were";
	const char *cause = causes[verdict];

	if (is_range_mode && counts_ranges(verdict))
		subject = count == 1 ? "range was" : "ranges were";
	if (is_range_mode && verdict == VERDICT_PROFILER_STOPPED)
		cause = "made outside any range";
	if (options->graph_profiling == ACU__SETTINGS__GRAPH_PROFILING__NONE &&
	    verdict == VERDICT_UNSUPPORTED)
		cause = "of graphs, which --graph-profiling none leaves out, or made by calls that "
			"acu does not profile";
	notice(NOTICE_WARNING, "%" PRIu64 " %s %s%s.", count, subject, cause,
	       verdict == VERDICT_NOT_INCLUDED ? options->include_option
	       : verdict == VERDICT_EXCLUDED   ? options->exclude_option
					       : "");
}

static bool is_seen_to_clear_environment(char **command)
{
	g_autofree char *program = g_path_get_basename(command[0]);

	for (char **word = command + 1; g_str_equal(program, "env") && *word && **word == '-';
	     word++)
		if (g_str_equal(*word, "-") || g_str_equal(*word, "-i") ||
		    g_str_equal(*word, "--ignore-environment"))
			return true;
	return g_str_equal(program, "sudo");
}

static bool explain_unlisted_agent(const Acu__SessionGrant *grant)
{
	for (size_t i = 0; i < grant->n_environment; i++)
		if (!target_can_export(grant->environment[i])) {
			notice(NOTICE_WARNING,
			       "If the program uses OpenCL, see the warning about %s above.",
			       grant->environment[i]->name);
			return true;
		}
	return false;
}

static void explain_silence(const struct options *options, struct silence silence)
{
	const Acu__SessionGrant *grant = silence.grant;

	notice(NOTICE_WARNING, "No device work was seen.");
	if (!grant)
		return;
	if (is_seen_to_clear_environment(options->command)) {
		notice(NOTICE_WARNING,
		       "%s clears the environment, through which acu reaches the program. Put acu "
		       "behind it.",
		       options->command[0]);
		return;
	}
	if (explain_unlisted_agent(grant))
		return;
	if (options->is_block)
		notice(NOTICE_WARNING,
		       "A block sees only its own process, and OpenCL only if acu was imported "
		       "before its first call. For other processes, use acu.run().");
	else if (options->application_only)
		notice(NOTICE_WARNING,
		       "If a child process does the work, use --target-processes all.");
	else if (!silence.has_program_failed)
		notice(NOTICE_WARNING,
		       "acu cannot see a process that gets a cleared environment, as through env "
		       "-i, sudo, ssh or a container. Start acu behind those.");
	for (size_t i = 0; i < grant->n_unusable; i++)
		notice(NOTICE_PROGRESS, "Not available here, should the program need it: %s",
		       grant->unusable[i]);
}

void explain_empty_result(const struct options *options, const Acu__Filter *rules,
			  struct silence silence, const Acu__FilterStats *tally)
{
	notice(NOTICE_WARNING, "No launch was profiled.");
	for (enum verdict verdict = 0; verdict < VERDICT_KINDS; verdict++) {
		uint64_t count = count_of(tally, verdict);

		if (!count)
			continue;
		state_cause(options, verdict, count);
		suggest_remedy(options, rules, verdict, tally);
	}
	if (!has_any(tally, VERDICT_ACCEPTED, VERDICT_KINDS - 1))
		explain_silence(options, silence);
	else if (replay_mode_measures_ranges(options->replay_mode))
		explain_missing_range(options, tally);
}

void explain_empty_trace(const struct options *options, const Acu__Settings *settings,
			 struct silence silence)
{
	notice(NOTICE_WARNING, "Nothing was traced.");
	if (settings->wait_for_profiler_start)
		notice(NOTICE_WARNING, "With --profile-from-start no, the work must follow a call "
				       "of profiler start.");
	else if (settings->filter->n_includes)
		notice(NOTICE_WARNING,
		       "No work came within the ranges of --%s. A pushed range needs a '/' behind "
		       "its name; trace without the option to see the ranges.",
		       options->include_option);
	else if (options->trace_kinds && !options->top_count)
		notice(NOTICE_WARNING, "Only these kinds of event were looked for: %s.",
		       options->trace_kinds);
	else
		explain_silence(options, silence);
}

void explain_empty_ranking(const GPtrArray *names)
{
	notice(NOTICE_WARNING, names->len ? "The filters leave no kernel of the trace."
					  : "The trace has no kernel to profile.");
	list_names("Name", names);
}
