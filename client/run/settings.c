#include "client/run/settings.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/cli/trace_kinds.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"

#define SAMPLING_VARIABLE "ASIGHT_FEATURE_PC_SAMPLING"
#define DEFAULT_LIVE_INTERVAL_NS 4000
#define QUICK_SET "quick"
#define NO_DEFAULT_COLLECTIVES "none"

static GPtrArray *list_collectives(const GPtrArray *lists)
{
	static const char *const defaults[] = { "ncclDevKernel", "ncclKernel", "ncclSymDevKernel",
						"pcclDevKernel", "pcclKernel", "nvshmem" };
	g_autofree char *joined = name_list_join(lists, ",");
	GPtrArray *names = name_list_split(joined);
	guint index;

	if (g_ptr_array_find_with_equal_func(names, NO_DEFAULT_COLLECTIVES, g_str_equal, &index))
		g_ptr_array_remove_index(names, index);
	else
		for (size_t i = 0; i < COUNT_OF(defaults); i++)
			name_list_add(names, defaults[i]);
	return names;
}

static bool check_mode(const struct options *options, const Acu__Filter *filter, GError **error)
{
	if (options->graph_profiling == ACU__SETTINGS__GRAPH_PROFILING__NODE &&
	    options->replay_mode != ACU__SETTINGS__REPLAY_MODE__KERNEL)
		return fail(error, "--graph-profiling node needs --replay-mode kernel.");
	if (replay_mode_reruns(options->replay_mode) && filter->time_budget_ms)
		return fail(error,
			    "--time-budget cannot be used with application replay, as each run "
			    "would stop at another launch. Use --launch-count.");
	if (!replay_mode_measures_ranges(options->replay_mode))
		return true;
	if (filter->n_excludes && !filter->n_includes)
		return fail(error, "Option %s is not supported during range replay.",
			    options->exclude_option);
	return filter->n_devices <= 1 ||
	       fail(error, "--devices may name only one device during range replay.");
}

static void warn_if_given(bool is_given, const char *option)
{
	if (is_given)
		notice(NOTICE_WARNING,
		       "Option %s is not supported during range replay, and is ignored.", option);
}

/* `filter` is a shallow copy, so nothing is freed. */
static void drop_kernel_filters(Acu__Filter *filter, const struct options *options)
{
	warn_if_given(filter->n_excludes, options->exclude_option);
	warn_if_given(*filter->kernel_name, "kernel-name");
	warn_if_given(filter->kernel_id, "kernel-id");
	warn_if_given(filter->samples_per_kernel, "samples-per-kernel");
	warn_if_given(*filter->operator_name, "operator");
	warn_if_given(*filter->module, "module");
	filter->n_excludes = 0;
	filter->kernel_name = filter->operator_name = filter->module = "";
	filter->kernel_id = NULL;
	filter->samples_per_kernel = 0;
}

/* Within its ranges, a trace holds every launch. */
static void keep_only_ranges(Acu__Filter *filter)
{
	const Acu__Filter all = *filter;

	acu__filter__init(filter);
	filter->n_includes = all.n_includes;
	filter->includes = all.includes;
	filter->n_excludes = all.n_excludes;
	filter->excludes = all.excludes;
}

static bool is_switched_off(const char *variable)
{
	return !g_strcmp0(g_getenv(variable), "0");
}

static void choose_source_counters(Acu__Settings *settings, const struct options *options)
{
	g_autofree char *sets = name_list_join(options->sets, ",");
	bool is_brief = options->metrics->len || g_str_equal(sets, QUICK_SET);
	bool are_wanted = !is_brief || options->sections->len || options->page == PAGE_SOURCE;

	settings->count_instructions =
		are_wanted && !is_switched_off("ASIGHT_FEATURE_INSTRUCTION_COUNT");
	settings->sample_warps =
		(are_wanted || options->sampling_interval != SAMPLING_INTERVAL_UNSET) &&
		!is_switched_off(SAMPLING_VARIABLE) && !options->disables_warp_sampling;
	if (options->sampling_interval != SAMPLING_INTERVAL_UNSET && !settings->sample_warps)
		notice(NOTICE_WARNING, "Option --warp-sampling-interval has no effect, as %s.",
		       options->disables_warp_sampling ? "--disable-pm-warp-sampling is given"
						       : SAMPLING_VARIABLE " is 0");
	if (options->sampling_interval < SAMPLING_INTERVAL_AUTO)
		settings->sampling_interval_cycles =
			1U << (SAMPLING_EXPONENT_MIN + options->sampling_interval);
}

/* Such a filter takes few launches, and each of them is meant to get counters. */
static bool counts_launches(const struct options *options, const Acu__Filter *filter)
{
	return filter->count || filter->samples_per_kernel || filter->kernel_id ||
	       options->top_count;
}

static Acu__Settings *settings_with(const struct options *options, Acu__Filter filter,
				    uint32_t trace_kinds)
{
	g_autoptr(GPtrArray) collectives = list_collectives(options->collectives);
	Acu__Settings settings = ACU__SETTINGS__INIT;

	if (replay_mode_measures_ranges(options->replay_mode))
		drop_kernel_filters(&filter, options);
	if (trace_kinds)
		keep_only_ranges(&filter);
	settings.filter = &filter;
	settings.ignore_profiler_calls = options->ignore_profiler_calls;
	settings.wait_for_profiler_start =
		!options->profile_from_start && !options->ignore_profiler_calls;
	settings.track_ranges = options->track_ranges || filter.n_includes || filter.n_excludes;
	settings.replay_window = options->replay_window;
	settings.last_launches = options->launch_last;
	/* The launch that would lend its values, and those with source counters, might be left out.
	 */
	settings.shares_slow_counters = !options->measures_each_launch && !options->launch_last;
	settings.source_launches = options->measures_each_launch || options->launch_last
					   ? 0
					   : options->source_launches;
	settings.skips_tuning =
		!options->measures_each_launch && !counts_launches(options, &filter);
	settings.replay_memory = options->replay_memory;
	if (options->replay_host_mib != REPLAY_HOST_MIB_UNSET)
		settings.replay_host_bytes =
			options->replay_host_mib ? (int64_t)options->replay_host_mib << 20 : -1;
	settings.flush_caches = options->flush_caches;
	settings.lock_clocks = options->clock_control == CLOCK_CONTROL_BASE;
	settings.application_only = options->application_only;
	settings.counter_access = options->counter_access;
	settings.replay_mode = options->replay_mode;
	settings.graph_profiling = options->graph_profiling;
	settings.match = options->match;
	settings.is_match_relaxed = options->is_match_relaxed;
	settings.watchdog_seconds = options->watchdog_seconds;
	settings.trace_kinds = trace_kinds;
	settings.track_ranges |= trace_kinds >> ACU__TRACE_KIND__TRACE_RANGE & 1;
	settings.track_callers = options->callers == CALLERS_YES ||
				 (options->callers == CALLERS_AUTO && !trace_kinds) ||
				 trace_kinds >> ACU__TRACE_KIND__TRACE_OPERATOR & 1;
	if (options->live) {
		settings.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE;
		settings.live_interval_ns =
			options->pm_sampling_interval_ns
				? MAX(options->pm_sampling_interval_ns, LIVE_INTERVAL_MIN_NS)
				: DEFAULT_LIVE_INTERVAL_NS;
	} else if (trace_kinds) {
		settings.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
	} else {
		choose_source_counters(&settings, options);
		settings.series_interval_ns = options->pm_sampling_interval_ns;
	}
	settings.n_collectives = collectives->len;
	settings.collectives = (char **)collectives->pdata;
	return message_copy(&settings.base);
}

Acu__Settings *settings_from_options(const struct options *options, GError **error)
{
	auto_message Acu__Filter *filter = filter_from_options(options, error);
	uint32_t trace_kinds;

	if (!filter || !check_mode(options, filter, error) ||
	    !trace_kinds_from_options(options, &trace_kinds, error))
		return NULL;
	return settings_with(options, *filter, trace_kinds);
}

static bool needs_counters(const char *metric)
{
	return !g_str_equal(metric, "ppu__time_duration.sum") &&
	       !g_str_has_prefix(metric, "launch__") && !g_str_has_prefix(metric, ATTRIBUTE_PREFIX);
}

/* Starting the counters takes a second and the device's lease. Timing takes neither. */
static bool can_do_with_timing(const Acu__Settings *settings, const GPtrArray *metrics)
{
	for (guint i = 0; i < metrics->len; i++)
		if (needs_counters(metrics->pdata[i]))
			return false;
	return settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO &&
	       settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL &&
	       !settings->flush_caches && !settings->count_instructions && !settings->sample_warps;
}

Acu__SessionRequest *settings_make_request(const Acu__Settings *settings,
					   const struct selection *selection,
					   const struct section_library *library)
{
	g_autoptr(GPtrArray) required = g_ptr_array_new();
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
	Acu__Settings own = *settings;

	request.protocol = PROTOCOL_VERSION;
	request.settings = &own;
	if (!selection)
		return message_copy(&request.base);

	const struct metric_list *metrics = &selection->all;
	if (can_do_with_timing(settings, metrics->names)) {
		own.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
		own.needs_no_counters = true;
	}
	for (guint i = 0; i < metrics->names->len; i++)
		if (!name_list_has(metrics->optional, metrics->names->pdata[i]))
			g_ptr_array_add(required, metrics->names->pdata[i]);
	request.n_metrics = required->len;
	request.metrics = (char **)required->pdata;
	request.n_optional_metrics = metrics->optional->len;
	request.optional_metrics = (char **)metrics->optional->pdata;
	request.n_definitions = library->definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;
	return message_copy(&request.base);
}
