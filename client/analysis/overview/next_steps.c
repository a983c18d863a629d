#include "client/analysis/overview/next_steps.h"

#include <inttypes.h>
#include <math.h>

#define TOP_KERNELS 3
/* A step with less at stake is not worth the reader's time. */
#define LEAST_SHARE 0.01

#define FEWER_LAUNCHES                                                                             \
	"Replay them as a CUDA graph, fuse them (torch.compile does both), or give each one more " \
	"work."
#define FEWER_COMMANDS "Fuse kernels, give each one more work, or wait for results less often."

static const struct {
	const char *title;
	const char *text;
} remedies[] = {
	[TIME_COMMUNICATION] = { "Hide the communication",
				 "Overlap it with kernels, send fewer and larger messages, and "
				 "look for a rank that comes late." },
	[TIME_COPIES] = { "Copy less", "Keep data on the device, or copy from pinned memory on a "
				       "stream of its own while kernels run." },
	[TIME_SHORT_PAUSES] = { "Launch less often", NULL },
	[TIME_LONG_PAUSES] = { "Keep the device fed",
			       "Find what the host does in the long pauses. Prepare input ahead, "
			       "and read results back less often." },
	[TIME_START_UP] = { "Shorten the start", "It matters only if the program is often run this "
						 "briefly. Cache compiled code and loaded data." },
};

static void step_clear(void *data)
{
	struct next_step *step = data;

	g_free(step->title);
	g_free(step->text);
	g_free(step->command);
}

/* For g_free(). A command that would not fit a line has a placeholder instead of `target`. */
static char *make_command(const char *before, const char *target, const char *placeholder,
			  const char *after)
{
	size_t width =
		strlen("acu  ") + format_width(before) + format_width(target) + strlen(after);

	return g_strdup_printf("acu %s %s%s", before,
			       *target && width <= NEXT_STEP_COMMAND_COLUMNS ? target : placeholder,
			       after);
}

static char *command_to_run(const struct overview *overview, const char *options)
{
	/* A program with blocks cannot run under acu. */
	if (overview->is_block)
		return g_strdup_printf("with acu.profile(%s):",
				       strstr(options, "--timeline") ? "timeline=\"timeline.json\""
				       : strstr(options, "--trace")  ? "mode=\"trace\""
								     : "");
	/* Nothing is replayed in a process that acu has not started. */
	if (overview->attached_pid)
		return g_strdup_printf("acu %s --pid %u --duration 5",
				       strstr(options, "--top") ? "--live" : options,
				       overview->attached_pid);
	return make_command(options, overview->command ? overview->command : "", "PROGRAM", "");
}

/* Reads the report, or if that was not kept, runs the program again. */
static char *command_to_show(const struct overview *overview, const char *report,
			     const char *options)
{
	g_autoptr(GString) name = g_string_new(NULL);
	g_autofree char *after = g_strconcat(" ", options, NULL);

	if (!report)
		return command_to_run(overview, options);
	format_append_word(name, report);
	return make_command("-i", name->str, "REPORT", after);
}

static const char *launch_remedy(const struct overview *overview)
{
	return overview->is_nvidia ? FEWER_LAUNCHES : FEWER_COMMANDS;
}

static void add_trace_steps(GArray *steps, const struct overview *overview, const GPtrArray *labels)
{
	const GPtrArray *kernels = overview->rows[GROUPING_KERNEL];
	const double *ns = overview->time.ns;
	guint count = MIN(kernels->len, TOP_KERNELS);
	double top_ns = 0;

	for (guint i = 0; i < count; i++)
		top_ns += ((struct overview_row *)kernels->pdata[i])->figures.time_ns;
	if (top_ns > 0) {
		g_autofree char *options = g_strdup_printf("--top %u --page overview", count);
		const struct next_step step = {
			count > 1 ? g_strdup_printf("Profile the %u costliest kernels", count)
				  : g_strdup("Profile the kernel"),
			g_strdup_printf(
				count > 1 ? "Led by %s, they take %s of the kernels' time. "
					    "Counters tell why."
					  : "%s takes %s of the kernels' time. Counters tell why.",
				(char *)labels->pdata[0], SHARE_TEXT(top_ns, overview->whole_ns)),
			MIN(top_ns, ns[TIME_KERNELS] + ns[TIME_COMMUNICATION]),
			command_to_run(overview, options), .kernel = 0
		};

		g_array_append_val(steps, step);
	}
}

static void add_time_steps(GArray *steps, const struct overview *overview)
{
	const double *ns = overview->time.ns;
	/* A report of --top has none of its trace's events. */
	const char *trace = overview->is_top ? NULL : overview->report;

	for (enum time_part part = TIME_COMMUNICATION;
	     !overview->time.absence && part < TIME_PART_COUNT; part++) {
		const struct next_step step = {
			g_strdup(remedies[part].title),
			g_strdup(remedies[part].text ? remedies[part].text
						     : launch_remedy(overview)),
			ns[part],
			command_to_show(overview, trace,
					part == TIME_COPIES || part == TIME_START_UP
						? "--page summary"
						: "--timeline timeline.json"),
			.kernel = -1
		};

		g_array_append_val(steps, step);
	}
}

/* Of equals it is the first, unless that says no more than that the warps wait. */
static const struct finding *best_finding(const struct overview_row *kernel)
{
	const struct finding *best = NULL;

	for (guint i = 0; i < kernel->findings->len; i++) {
		const struct finding *finding = &g_array_index(kernel->findings, struct finding, i);

		if (!best || finding->stake_ns > best->stake_ns ||
		    (g_str_equal(best->rule, "LatencyBound") &&
		     finding->stake_ns == best->stake_ns))
			best = finding;
	}
	return best;
}

static char *command_for_launch(const struct overview *overview, const struct overview_row *kernel,
				const struct finding *finding)
{
	g_autoptr(GString) options = g_string_new(NULL);
	uint64_t skipped = finding->report ? finding->skipped : finding->skipped_namesakes;

	if (!finding->report) {
		bool fits = format_width(kernel->function) < NEXT_STEP_COMMAND_COLUMNS / 2;

		format_append_word(g_string_append(options, "-k"),
				   fits ? kernel->function : "KERNEL");
	}
	if (skipped)
		g_string_append_printf(options, "%s-s %" PRIu64, options->len ? " " : "", skipped);
	g_string_append(options, options->len ? " -c 1" : "-c 1");
	return command_to_show(overview, finding->report, options->str);
}

static void add_kernel_step(GArray *steps, const struct overview *overview, guint index,
			    const char *label)
{
	const struct overview_row *kernel = overview->rows[GROUPING_KERNEL]->pdata[index];
	const struct finding *finding = best_finding(kernel);

	/* The step for all brief launches covers these. */
	if (!finding ||
	    (figures_bound(&kernel->figures) == BOUND_SHORT && overview->brief.launch_count > 1))
		return;

	const struct next_step step = { g_strdup_printf("%s: %s%s%s", label, finding->title,
							finding->line ? " at " : "",
							finding->line ? finding->line : ""),
					g_strdup(finding->next_step),
					finding->stake_ns,
					command_for_launch(overview, kernel, finding),
					(int)index,
					finding };
	g_array_append_val(steps, step);
}

static void add_profile_steps(GArray *steps, const struct overview *overview,
			      const GPtrArray *labels)
{
	const struct figures *brief = &overview->brief;
	struct next_step step = { .kernel = -1 };

	for (guint i = 0; i < labels->len; i++)
		add_kernel_step(steps, overview, i, labels->pdata[i]);
	/* Its trace knows what these cost. */
	if (overview_has_time(overview))
		return;
	if (brief->launch_count > 1) {
		step.title = g_strdup(remedies[TIME_SHORT_PAUSES].title);
		step.text = g_strdup_printf("%" PRIu64 " launches run for under %d us each. %s",
					    brief->launch_count, LAUNCH_COST_NS / 1000,
					    launch_remedy(overview));
		step.stake_ns = isnan(figures_roof_pct(brief)) ? brief->time_ns : brief->saving_ns;
		step.command = command_to_run(overview, "--trace --page overview");
		g_array_append_val(steps, step);
	}
	if (overview->communication_ns > 0) {
		step = (struct next_step){ g_strdup(remedies[TIME_COMMUNICATION].title),
					   g_strdup(remedies[TIME_COMMUNICATION].text),
					   overview->communication_ns,
					   command_to_run(overview, "--timeline timeline.json"),
					   .kernel = -1 };
		g_array_append_val(steps, step);
	}
}

static bool is_start_up(const struct next_step *step)
{
	return g_str_equal(step->title, remedies[TIME_START_UP].title);
}

/* Start-up is paid once, so it comes last however long it is. */
static int compare_steps(const void *first, const void *second)
{
	const struct next_step *a = first, *b = second;

	if (is_start_up(a) != is_start_up(b))
		return is_start_up(a) - is_start_up(b);
	return (a->stake_ns < b->stake_ns) - (a->stake_ns > b->stake_ns);
}

static struct next_step step_to_trace(const struct overview *overview, const char *title,
				      const char *why)
{
	return (struct next_step){ g_strdup(title), g_strdup(why), NAN,
				   command_to_run(overview, "--trace --page overview"),
				   .kernel = -1 };
}

GArray *next_steps_choose(const struct overview *overview, const GPtrArray *labels)
{
	GArray *steps = g_array_new(false, false, sizeof(struct next_step));
	bool has_time = overview_has_time(overview);
	double whole_ns =
		has_time ? time_split_steady_ns(&overview->time) : overview->total.time_ns;
	bool lacks_shares = overview->is_thinned && labels->len > 1;

	g_array_set_clear_func(steps, step_clear);
	(overview->is_trace ? add_trace_steps : add_profile_steps)(steps, overview, labels);
	/* Without counters, a live report is only a trace. */
	if (overview->is_live && figures_bound(&overview->total) == BOUND_COUNT &&
	    !overview->attached_pid && !steps->len)
		add_trace_steps(steps, overview, labels);
	if (has_time)
		add_time_steps(steps, overview);
	for (guint i = steps->len; i-- > 0;)
		if (!(g_array_index(steps, struct next_step, i).stake_ns > LEAST_SHARE * whole_ns))
			g_array_remove_index(steps, i);
	g_array_sort(steps, compare_steps);
	if (lacks_shares) {
		const struct next_step step = step_to_trace(
			overview, "Find the costliest kernels first",
			"A trace counts all launches, and the steps below count only these.");

		g_array_prepend_val(steps, step);
	}
	g_array_set_size(steps, MIN(steps->len, NEXT_STEPS_MAX));
	if (!has_time && steps->len < NEXT_STEPS_MAX && overview->total.time_ns > 0 &&
	    !lacks_shares && overview->brief.launch_count <= 1) {
		const struct next_step step = step_to_trace(
			overview, "See the whole run",
			"A trace tells whether the host, copies or these kernels take its time.");

		g_array_append_val(steps, step);
	}
	return steps;
}
