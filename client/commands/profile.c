/* Profiles or traces a program. --top traces it, and then profiles its main kernels. */
#include "client/commands/commands.h"

#include <errno.h>
#include <unistd.h>

#include "client/analysis/overview/trace_totals.h"
#include "client/base/exit_status.h"
#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/cli/conflicts.h"
#include "client/cli/filter_options.h"
#include "client/output/overview/printout.h"
#include "client/run/explanation.h"
#include "client/run/host_plan.h"
#include "client/run/session.h"
#include "client/run/settings.h"
#include "client/run/target.h"
#include "proto/message.h"
#include "proto/replay_mode.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/hash.h"

#define DEFAULT_SAMPLES 3

/* The trace goes into the report's file, where the profile then takes its place. */
static int trace_kernels(struct session_plan plan, GError **error)
{
	struct options options = *plan.options;

	/* The verdict needs calls too, as they show when code is loaded. */
	options.trace_kinds = "kernel,copy,fill,runtime,driver";
	options.replay_mode = ACU__SETTINGS__REPLAY_MODE__KERNEL;

	auto_message Acu__Settings *settings = settings_from_options(&options, error);
	plan = (struct session_plan){ &options,
				      settings,
				      .streams = plan.streams,
				      .report = plan.report,
				      .is_preliminary = true,
				      .deadline_ns = plan.deadline_ns };
	return settings ? session_run(&plan, error) : EXIT_USAGE;
}

/* It has every kernel, so that the names can be listed if -k matches none. */
static bool sum_up(struct overview *traced, const struct report_source *trace,
		   struct options options, GError **error)
{
	struct trace_reader *reader = trace_reader_create(trace, 1);

	options.kernel_name = NULL;

	bool is_read = trace_totals_read(traced, reader, &options, NULL, NULL, error);
	overview_conclude(traced);
	trace_reader_destroy(reader);
	return is_read;
}

/* One of several ranks goes on without kernels if that fails. */
static bool read_trace(struct kernel_ranking *ranking, struct overview *traced,
		       const struct session_plan *plan, GError **error)
{
	const struct report_source trace = { .file = fdopen(dup(plan->report->fd), "r") };
	bool is_made = trace.file
			       ? kernel_ranking_make(ranking, &trace, plan->options, error) &&
					 sum_up(traced, &trace, *plan->options, error)
			       : fail(error, "Cannot read the trace back: %s.", g_strerror(errno));

	if (trace.file)
		fclose(trace.file);
	if (is_made || !plan->options->has_other_ranks)
		return is_made;
	notice(NOTICE_ERROR, "%s", (*error)->message);
	g_clear_error(error);
	kernel_ranking_finish(ranking);
	ranking->kernels = g_array_new(false, false, sizeof(struct ranked_kernel));
	return true;
}

/* From the middle of the run: the first launches warm up, and the last may not come again. */
static Acu__Pick *pick_launches(struct ranked_kernel *kernel, uint64_t samples)
{
	Acu__Pick pick = ACU__PICK__INIT;

	pick.symbol_key = hash_text(HASH_START, kernel->mangled);
	pick.registers = kernel->has_variants ? kernel->registers : 0;
	pick.n_grid = kernel->shape.n_grid;
	pick.n_block = kernel->shape.n_block;
	pick.grid = kernel->shape.grid;
	pick.block = kernel->shape.block;
	pick.thread_count = kernel->shape.thread_count;
	pick.count = MIN(samples, MAX(kernel->of_shape.count - 1, 1));
	pick.skip = (kernel->of_shape.count - pick.count + 1) / 2;
	return message_copy(&pick.base);
}

static void narrow_to(Acu__Settings *settings, const struct kernel_ranking *ranking)
{
	Acu__Filter *filter = settings->filter;
	uint64_t samples =
		filter->samples_per_kernel ? filter->samples_per_kernel : DEFAULT_SAMPLES;

	filter->samples_per_kernel = 0;
	filter->picks = g_new(Acu__Pick *, MAX(ranking->kernels->len, 1));
	/* A filter without picks admits every launch, and no kernel has an empty name. */
	if (!ranking->kernels->len)
		filter->picks[filter->n_picks++] =
			pick_launches(&(struct ranked_kernel){ .mangled = "" }, samples);
	for (guint i = 0; i < ranking->kernels->len; i++) {
		struct ranked_kernel *kernel =
			&g_array_index(ranking->kernels, struct ranked_kernel, i);

		filter->picks[filter->n_picks++] = pick_launches(kernel, samples);
		/* With a count, the agent leaves the program alone once it is reached. */
		filter->count += filter->picks[i]->count;
		if (kernel->is_in_graph &&
		    settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL &&
		    settings->graph_profiling == ACU__SETTINGS__GRAPH_PROFILING__GRAPH)
			settings->graph_profiling = ACU__SETTINGS__GRAPH_PROFILING__NODE;
	}
}

static void explain_no_rank(const struct overview *traced)
{
	const GPtrArray *rows = traced->rows[GROUPING_KERNEL];
	g_autoptr(GPtrArray) names = name_list_create();

	for (guint i = 0; i < rows->len; i++)
		name_list_add(names, ((struct overview_row *)rows->pdata[i])->function);
	explain_empty_ranking(names);
}

static int profile_ranked(struct session_plan plan, const struct kernel_ranking *ranking,
			  const struct overview *traced, GError **error)
{
	struct options options = *plan.options;
	guint count = ranking->kernels->len;
	g_autoptr(GHashTable) profiled = g_hash_table_new(NULL, NULL);
	auto_message Acu__TimeSplit *time = time_split_to_message(&traced->time);

	if (count)
		notice(NOTICE_PROGRESS, "Running the program again, to profile %u kernel%s", count,
		       count == 1 ? "" : "s");
	else
		notice(NOTICE_WARNING, "This rank has no kernel to profile. It runs the program "
				       "again, as the other ranks may wait for it.");
	/* A killed second run could leave half of the files that the first wrote whole. */
	options.kill = false;
	plan.options = &options;
	plan.top_metrics = &(struct top_metrics){ ranking, profiled, time };
	narrow_to(plan.settings, ranking);
	return session_run(&plan, error);
}

/* Unlike the other pages, the overview serves a trace as well as a profile. */
static void show_overview_of_trace(const struct session_plan *plan)
{
	const struct report_source trace = { .file = fdopen(dup(plan->report->fd), "r"),
					     .path = plan->report->path };

	if (!trace.file)
		return;
	overview_printout_run(plan->streams->page, plan->options, true, NULL, &trace, 1);
	fclose(trace.file);
}

static int run_top(const struct session_plan *plan, GError **error)
{
	struct kernel_ranking ranking = { 0 };
	struct overview traced;
	off_t input_mark = target_input_mark();

	overview_init(&traced);
	g_ptr_array_insert(plan->selection->sections, 0, top_metrics_section());

	int status = trace_kernels(*plan, error);
	if (!status && !read_trace(&ranking, &traced, plan, error))
		status = EXIT_FAILURE;
	if (!status && !ranking.kernels->len && !plan->options->has_other_ranks) {
		explain_no_rank(&traced);
		status = EXIT_NOTHING_PROFILED;
	} else if (!status) {
		target_input_rewind(input_mark);
		status = profile_ranked(*plan, &ranking, &traced, error);
	} else if (plan->streams->page) {
		notice(NOTICE_WARNING, "The program is not run again, so nothing is profiled.%s",
		       plan->report->path ? " The report holds the trace." : "");
		if (plan->options->page == PAGE_OVERVIEW)
			show_overview_of_trace(plan);
	}
	overview_finish(&traced);
	kernel_ranking_finish(&ranking);
	return status;
}

/* The first acu has settled the settings, which --top changes from one run to the next. */
static int serve_host(struct command *command, GError **error)
{
	auto_message Acu__HostPlan *served = host_plan_import();
	struct output_file report = OUTPUT_FILE_NONE;
	struct selection selection;
	int status = EXIT_FAILURE;

	g_unsetenv(HOST_ROLE_VARIABLE);
	if (!served) {
		failure_set(error, HOST_ROLE_VARIABLE " is set, but only acu may set it.");
		return EXIT_USAGE;
	}

	Acu__Settings *settings = served->settings;
	bool is_trace = settings->trace_kinds && !settings->live_interval_ns;
	settings->replay_mode = replay_mode_within_one_run(settings->replay_mode);
	if (is_trace || selection_make(&selection, &command->choice, &command->scope, error))
		status = session_run(&(struct session_plan){ command->options, settings,
							     command->scope.library,
							     is_trace ? NULL : &selection,
							     .report = &report, .served = served },
				     error);
	output_file_close(&report);
	if (!is_trace)
		selection_finish(&selection);
	return status;
}

int profile_run(struct command *command, GError **error)
{
	if (g_getenv(HOST_ROLE_VARIABLE))
		return serve_host(command, error);

	const struct options *options = command->options;
	bool is_trace = options->trace && !options->live;
	struct output_file report = OUTPUT_FILE_NONE;
	struct selection selection;
	struct session_plan plan = { options,
				     NULL,
				     command->scope.library,
				     is_trace ? NULL : &selection,
				     &command->streams,
				     .report = &report };
	int status = EXIT_USAGE;
	uint64_t timeout_ms = 0;

	if (!seconds_from_option("--timeout", options->timeout, &timeout_ms, error))
		return EXIT_USAGE;
	plan.deadline_ns = timeout_ms ? clock_now_ns() + (int64_t)timeout_ms * NS_PER_MS : 0;
	if (is_trace)
		conflicts_warn_for_trace(options);
	if (is_trace || selection_make(&selection, &command->choice, &command->scope, error))
		plan.settings = settings_from_options(options, error);
	if (plan.settings)
		status = plan.selection && options->top_count ? run_top(&plan, error)
							      : session_run(&plan, error);
	output_file_close(&report);
	message_free(plan.settings);
	if (!is_trace)
		selection_finish(&selection);
	return status;
}
