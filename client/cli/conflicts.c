#include "client/cli/conflicts.h"

#include "client/base/notice.h"
#include "client/cli/trace_kinds.h"
#include "proto/support/failure.h"
#include "report.pb-c.h"

/* Lists of them end with a blank one. */
struct given {
	const char *name;
	bool is_given;
};

static const char *first_given(const struct given *options)
{
	while (options->name && !options->is_given)
		options++;
	return options->name;
}

static const char *option_that_asks_for_trace(const struct options *options)
{
	return first_given((const struct given[]){
		{ "pid", options->pid && !options->live },
		{ "timeline", options->timeline_path },
		{ "repeat-for", options->repeat_for },
		{ "trace-kinds", options->trace_kinds },
		{ "page summary", options->page == PAGE_SUMMARY },
		{ "page trace", options->page == PAGE_TRACE },
		{ "trace", options->trace },
		{ 0 },
	});
}

bool conflicts_check_trace(const struct options *options, GError **error)
{
	const char *refused = first_given((const struct given[]){
		{ "page details", options->page == PAGE_DETAILS },
		{ "page raw", options->page == PAGE_RAW },
		{ "page source", options->page == PAGE_SOURCE },
		{ "page series", options->page == PAGE_SERIES },
		{ "print-summary", options->summary },
		{ "diff", options->compared->len },
		{ "dry-run", options->dry_run },
		{ "replay-mode", options->replay_mode },
		{ "top", options->top_count },
		{ 0 },
	});

	if (options->repeat_for && options->imports->len)
		return fail(error, "--repeat-for cannot be used with --import.");
	if (refused && options->trace)
		return fail(error, "--%s is for profiles, and cannot be used with --%s.", refused,
			    option_that_asks_for_trace(options));
	return !refused || fail(error,
				"--%s is for profiles, and this is a trace, which has --page "
				"overview, --page summary, --page trace, --html and --timeline.",
				refused);
}

void conflicts_warn_for_trace(const struct options *options)
{
	const struct given ignored[] = {
		{ "set", options->sets->len },
		{ "section", options->sections->len },
		{ "metrics", options->metrics->len },
		{ "kernel-id", options->kernel_id },
		{ "launch-count", options->launch_count },
		{ "launch-skip", options->launch_skip },
		{ "launch-skip-before-match", options->launch_skip_before_match },
		{ "samples-per-kernel", options->samples_per_kernel },
		{ "launch-last", options->launch_last },
		{ "measure-each-launch", options->measures_each_launch },
		{ "time-budget", options->time_budget },
		{ options->include_option, options->imports->len && options->range_includes->len },
		{ options->exclude_option, options->imports->len && options->range_excludes->len },
		{ "graph-profiling", options->graph_profiling },
		{ "cache-control", options->flush_caches },
		{ "counter-access", options->counter_access },
		{ "warp-sampling-interval", options->sampling_interval != SAMPLING_INTERVAL_UNSET },
		{ "import-source", options->import_source },
		{ "pm-sampling-interval", options->pm_sampling_interval_ns },
	};

	if (options->live)
		return;
	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		if (ignored[i].is_given)
			notice(NOTICE_WARNING, "Option --%s has no effect on a %strace.",
			       ignored[i].name,
			       ignored[i].name == options->include_option ||
					       ignored[i].name == options->exclude_option
				       ? "saved "
				       : "");
	if (options->imports->len || !options->export_path || options->is_for_python)
		return;
	if (options->kernel_name || options->devices)
		notice(NOTICE_WARNING,
		       "--devices and --kernel-name narrow only the page; the report has the whole "
		       "trace.");
	if (options->operator_name || options->module)
		notice(NOTICE_WARNING,
		       "--operator and --module narrow only the page; the report has the whole "
		       "trace.");
}

static bool check_top(const struct options *options, GError **error)
{
	const char *refused = first_given((const struct given[]){
		{ "import", options->imports->len },
		{ "diff", options->compared->len },
		{ "dry-run", options->dry_run },
		{ "kernel-id", options->kernel_id },
		{ "operator", options->operator_name },
		{ "module", options->module },
		{ "launch-count", options->launch_count },
		{ "launch-skip", options->launch_skip },
		{ "launch-skip-before-match", options->launch_skip_before_match },
		{ "launch-last", options->launch_last },
		{ options->include_option, options->range_includes->len },
		{ options->exclude_option, options->range_excludes->len },
		{ 0 },
	});

	if (options->replay_mode > ACU__SETTINGS__REPLAY_MODE__APPLICATION)
		return fail(error, "--top needs --replay-mode kernel or application.");
	return !refused ||
	       fail(error,
		    "--%s cannot be used with --top, which runs a program and picks launches.",
		    refused);
}

static bool check_live(const struct options *options, GError **error)
{
	const char *refused = first_given((const struct given[]){
		{ "import", options->imports->len },
		{ "diff", options->compared->len },
		{ "top", options->top_count },
		{ "repeat-for", options->repeat_for },
		{ "replay-mode", options->replay_mode },
		{ "page source", options->page == PAGE_SOURCE },
		{ "page series", options->page == PAGE_SERIES },
		{ "cache-control", options->flush_caches },
		{ "counter-access", options->counter_access },
		{ "graph-profiling", options->graph_profiling },
		{ "launch-last", options->launch_last },
		{ "time-budget", options->time_budget },
		{ "measure-each-launch", options->measures_each_launch },
		{ "warp-sampling-interval", options->sampling_interval != SAMPLING_INTERVAL_UNSET },
		{ 0 },
	});

	return !refused ||
	       fail(error,
		    "--%s cannot be used with --live, which watches one run of a program as it is.",
		    refused);
}

static bool check_trace(const struct options *options, GError **error)
{
	uint32_t kinds;

	if (options->live)
		return check_live(options, error) &&
		       (!options->trace || conflicts_check_trace(options, error)) &&
		       trace_kinds_from_options(options, &kinds, error);
	if (options->trace)
		return conflicts_check_trace(options, error) &&
		       trace_kinds_from_options(options, &kinds, error);
	if (options->raw && !options->imports->len)
		return fail(error, RAW_NEEDS_TRACE);
	return !options->top_count || check_top(options, error);
}

static bool check_pid(const struct options *options, GError **error)
{
	const char *refused = first_given((const struct given[]){
		{ "import", options->imports->len },
		{ "diff", options->compared->len },
		{ "dry-run", options->dry_run },
		{ "repeat-for", options->repeat_for },
		{ "timeout", options->timeout },
		{ options->include_option, options->range_includes->len },
		{ options->exclude_option, options->range_excludes->len },
		{ 0 },
	});

	if (!options->pid)
		return !options->duration ||
		       fail(error,
			    "--duration needs --pid. --timeout ends a program that acu runs.");
	if (*options->command)
		return fail(error, "--pid names a running process, so acu cannot run '%s' too.",
			    *options->command);
	return !refused || fail(error, "--%s cannot be used with --pid.", refused);
}

static bool check_diff(const struct options *options, GError **error)
{
	guint count = options->compared->len;
	const char *refused = first_given((const struct given[]){
		{ "import", options->imports->len },
		{ "export", options->export_path },
		{ "csv", options->csv },
		{ "csv-file", options->csv_path },
		{ "timeline", options->timeline_path },
		{ "page", options->page != PAGE_UNSET },
		{ "print-summary", options->summary },
		{ "dry-run", options->dry_run },
		{ "list-sets", options->list_sets },
		{ "list-sections", options->list_sections },
		{ "list-metrics", options->list_metrics },
		{ "query-metrics", options->query_metrics },
		{ "status", options->status },
		{ "end-session", options->end_session },
		{ "doctor", options->doctor },
		{ "clock-control reset", options->clock_control == CLOCK_CONTROL_RESET },
		{ 0 },
	});

	if (!count)
		return !options->conditions->len || fail(error, "--fail-if needs --diff A B.");
	if (refused)
		return fail(error, "--%s cannot be used with --diff.", refused);
	return count == 2 || fail(error, "--diff takes two reports, not %u.", count);
}

bool conflicts_check(const struct options *options, GError **error)
{
	if (options->json && (options->csv || options->csv_path))
		return fail(error, "--json cannot be used with --csv or --csv-file.");
	if (options->status && (options->csv || options->csv_path))
		return fail(error, "--status prints text or JSON, and cannot be used with --csv or "
				   "--csv-file.");
	if ((options->end_session || options->doctor) &&
	    (options->json || options->csv || options->csv_path))
		return fail(error,
			    "--%s prints only text, and cannot be used with --csv, --csv-file or "
			    "--json.",
			    options->doctor ? "doctor" : "end-session");
	if (options->imports->len && options->export_path)
		return fail(error, "--export cannot be used with --import; copy the file instead.");

	const char *page = first_given((const struct given[]){
		{ "source", options->page == PAGE_SOURCE },
		{ "overview", options->page == PAGE_OVERVIEW },
		{ "series", options->page == PAGE_SERIES },
		{ 0 },
	});
	if (page && options->summary)
		return fail(error, "--print-summary cannot be used with --page %s.", page);
	if (options->imports->len && options->dry_run)
		return fail(error, "--dry-run cannot be used with --import.");

	const char *needs_program = first_given((const struct given[]){
		{ "time-budget", options->time_budget },
		{ "profile-from-start no", !options->profile_from_start },
		{ "launch-last", options->launch_last },
		{ 0 },
	});
	if (options->imports->len && needs_program)
		return fail(error,
			    "--%s cannot be used with --import, as it needs a running program.",
			    needs_program);
	return check_pid(options, error) && check_trace(options, error) &&
	       check_diff(options, error);
}
