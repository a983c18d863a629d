#include "client/analysis/overview/profile_totals.h"

#include <math.h>

#include "client/analysis/profile/advisor.h"
#include "client/format/terms.h"
#include "proto/filter/collective.h"
#include "proto/protocol.h"

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"
#define TENSOR_BUSY "cu__we_pipe_tensor_cycles_active" OF_PEAK

/* These four agree with sections/bottleneck.rules and launch.rules. */
#define NEAR_PCT 30
#define BUSIEST_PART 0.9
#define SHORT_LAUNCH_NS 5000
#define SMALL_WAVE 0.25

/* With less, a launch's tensor work says too little of the peak. */
#define LEAST_TENSOR_PCT 1

static const char *const part_metrics[] = {
	[BOUND_DRAM] = "ppu__dram_throughput" OF_PEAK,
	[BOUND_LLC] = "llc__throughput" OF_PEAK,
	[BOUND_L1] = "l1__throughput.avg.pct_of_peak_sustained_active",
	[BOUND_MEMORY] = "ppu__compute_memory_throughput" OF_PEAK,
	[BOUND_TENSOR] = TENSOR_BUSY,
	[BOUND_FP64] = "cu__pipe_falu_fp64_cycles_active" OF_PEAK,
	[BOUND_COMPUTE] = COMPUTE_METRIC,
};

static const char *const work_metrics[WORK_KIND_COUNT] = { "roofline__fp32_flops",
							   "roofline__fp64_flops",
							   "roofline__tensor_ops" };

/* Waste keeps a unit busy too, so more than the way to the roof is at stake. */
static const char *const rules_on_waste[] = { "UncoalescedAccess", "BankConflicts", "Spills",
					      "Divergence",        "PartialWarps",  NULL };

static double value_of(const struct kernel_view *view, const char *name)
{
	return kernel_value(view, name).value;
}

/* Older reports have the FP64 pipe only under NVIDIA's name. */
static double part_pct(const struct kernel_view *view, enum bound bound)
{
	double pct = value_of(view, part_metrics[bound]);

	return isnan(pct) && bound == BOUND_FP64
		       ? value_of(view, "sm__pipe_fp64_cycles_active" OF_PEAK)
		       : pct;
}

static enum bound find_idle_cause(const struct kernel_view *view, double time_ns)
{
	if (time_ns < SHORT_LAUNCH_NS)
		return BOUND_SHORT;
	return value_of(view, "launch__waves_per_cu") < SMALL_WAVE ? BOUND_GRID : BOUND_LATENCY;
}

static void add_bound(struct overview *overview, const struct kernel_view *view,
		      struct figures *launch)
{
	const struct metric_value memory = kernel_value(view, part_metrics[BOUND_MEMORY]);
	const struct metric_value compute = kernel_value(view, part_metrics[BOUND_COMPUTE]);
	double roof_pct = CLAMP(MAX(memory.value, compute.value), 0, 100);
	enum bound side = memory.value >= compute.value ? BOUND_MEMORY : BOUND_COMPUTE;
	enum bound bound = side == BOUND_MEMORY ? BOUND_DRAM : BOUND_TENSOR;

	if (memory.absence || compute.absence) {
		if (!overview->why_no_bound)
			overview->why_no_bound = overview_keep(
				overview, memory.absence ? memory.absence : compute.absence);
		return;
	}
	while (bound < side && !(part_pct(view, bound) >= BUSIEST_PART * roof_pct))
		bound++;
	launch->bound_ns[roof_pct < NEAR_PCT ? find_idle_cause(view, launch->time_ns) : bound] =
		launch->time_ns;
	launch->saving_ns = launch->time_ns * (1 - roof_pct / 100);
}

static void add_work(struct overview *overview, const struct kernel_view *view,
		     struct figures *launch)
{
	double bytes = value_of(view, "dram__bytes.sum"), busy_pct = value_of(view, TENSOR_BUSY);
	double *peaks = overview->peaks;

	/* A short launch holds too few cycles to tell the clock. */
	if (launch->time_ns > overview->peaks_ns && value_of(view, "roofline__dram_peak") > 0) {
		overview->peaks_ns = launch->time_ns;
		overview->dram_peak = value_of(view, "roofline__dram_peak");
		peaks[WORK_FP32] = fmax(value_of(view, "roofline__fp32_peak"), 0);
		peaks[WORK_FP64] = fmax(value_of(view, "roofline__fp64_peak"), 0);
	}
	/* The peak depends on the type, and is what the cores do in the time that they are busy. */
	if (busy_pct >= LEAST_TENSOR_PCT)
		peaks[WORK_TENSOR] =
			fmax(peaks[WORK_TENSOR],
			     value_of(view, "roofline__tensor_achieved") * 100 / busy_pct);
	if (isnan(bytes))
		return;
	launch->counted_ns = launch->time_ns;
	launch->dram_bytes = bytes;
	for (int kind = 0; kind < WORK_KIND_COUNT; kind++) {
		double count = value_of(view, work_metrics[kind]);

		launch->operations[kind] = fmax(count, 0);
		overview->counts_work[kind] |= !isnan(count);
	}
}

static struct finding *find_finding(GArray *findings, const char *rule)
{
	for (guint i = 0; i < findings->len; i++)
		if (g_array_index(findings, struct finding, i).rule == rule)
			return &g_array_index(findings, struct finding, i);
	g_array_append_vals(findings, &(struct finding){ rule, .longest_ns = -1 }, 1);
	return &g_array_index(findings, struct finding, findings->len - 1);
}

static const char *keep_translated(struct overview *overview, const char *text)
{
	g_autofree char *translated = terms_translate(overview->is_nvidia, text);

	return overview_keep(overview, translated);
}

/* Returns how many launches of that name came before. The name must be a kept one. */
static size_t count_namesake(struct overview *overview, const char *name)
{
	void *key = (void *)name;
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(overview->namesake_counts, key));

	g_hash_table_insert(overview->namesake_counts, key, GSIZE_TO_POINTER(count + 1));
	return count;
}

static void add_findings(struct overview *overview, struct overview_row *kernel,
			 const struct launch_reader *reader, const struct figures *launch)
{
	const GArray *all = reader->view.advice;
	size_t namesakes = count_namesake(overview, kernel->function);

	for (guint i = 0; i < all->len; i++) {
		const struct advice *advice = &g_array_index(all, struct advice, i);
		const char *rule = advice->rule->identifier;

		if (advice->rule->informational)
			continue;

		struct finding *finding =
			find_finding(kernel->findings, overview_keep(overview, rule));
		bool is_waste = g_strv_contains(rules_on_waste, rule) ||
				figures_bound(launch) == BOUND_COUNT;
		finding->stake_ns += is_waste ? launch->time_ns : launch->saving_ns;
		if (launch->time_ns <= finding->longest_ns)
			continue;

		g_autofree char *line = advice->place && advice->place->file
						? instruction_location(advice->place)
						: NULL;
		finding->title = keep_translated(overview, advice->title);
		finding->next_step = keep_translated(overview, advice->next_step);
		finding->line = overview_keep(overview, line);
		finding->longest_ns = launch->time_ns;
		finding->number = overview_launch_number(overview);
		finding->report = overview_keep(
			overview, report_source_location(launch_reader_source(reader)));
		finding->skipped = reader->held_count - 1;
		finding->skipped_namesakes = namesakes;
	}
}

/* The pushed ranges, or else the one that was started last. */
static struct overview_row *find_range(struct overview *overview, const Acu__Kernel *kernel)
{
	struct overview_row *range = NULL;

	for (size_t i = 0; i < kernel->n_ranges; i++) {
		bool is_nested = i && kernel->ranges[i - 1]->is_pushed;

		range = overview_find_range(overview, is_nested ? range : NULL,
					    kernel->ranges[i]->domain, kernel->ranges[i]->name);
	}
	return range;
}

static void take_traced_totals(struct overview *overview, struct overview_row *kernel,
			       const struct kernel_view *view)
{
	double count = value_of(view, TRACED_LAUNCHES_METRIC);
	double total_ns = value_of(view, "trace__time_duration.sum");
	double share_pct = value_of(view, "trace__time_share.pct");

	if (!(count >= 1 && count < (double)INT64_MAX && total_ns > 0 && share_pct > 0))
		return;
	/* Each launch repeats its report's totals. */
	if (kernel->traced_reports <= overview->report_count) {
		kernel->traced_count += (uint64_t)count;
		kernel->traced_ns += total_ns;
	}
	if (overview->traced_reports <= overview->report_count)
		overview->whole_ns += total_ns * 100 / share_pct;
	kernel->traced_reports = overview->traced_reports = overview->report_count + 1;
}

static bool thins_launches(const Acu__Filter *filter)
{
	return filter && (filter->samples_per_kernel || filter->n_picks);
}

static bool is_thinned(const struct launch_reader *reader)
{
	const Acu__Settings *recorded = reader->view.session->settings;

	return thins_launches(reader->rules->filter) ||
	       (recorded && (recorded->last_launches || thins_launches(recorded->filter)));
}

static bool is_tuning(const Acu__Kernel *kernel)
{
	for (size_t i = 0; i < kernel->n_absences; i++)
		if (g_str_has_prefix(kernel->absences[i]->reason, WHY_TUNING_START))
			return true;
	return false;
}

void profile_totals_add(struct overview *overview, const struct launch_reader *reader,
			bool is_listed)
{
	const struct kernel_view *view = &reader->view;

	if (is_tuning(view->kernel)) {
		count_namesake(overview, overview_keep(overview, view->function->name));
		overview->tuning_count++;
		return;
	}

	const struct metric_value time = launch_time(view);
	struct overview_row *kernel =
		overview_find_kernel(overview, view->function, view->kernel->variant);
	struct figures launch = { 1, !time.absence,
				  .time_ns = time.absence ? 0 : MAX(time.value, 0) };

	overview->is_nvidia |= terms_are_nvidia(view->device->record);
	take_traced_totals(overview, kernel, view);
	overview->is_thinned |= !kernel->traced_count && is_thinned(reader);
	add_bound(overview, view, &launch);
	add_work(overview, view, &launch);
	add_findings(overview, kernel, reader, &launch);
	if (view->session->settings &&
	    collective_is_listed(view->session->settings, view->function->mangled))
		overview->communication_ns += kernel->traced_count ? 0 : launch.time_ns;
	else if (launch.timed_count && launch.time_ns < LAUNCH_COST_NS && !kernel->traced_count)
		figures_add(&overview->brief, &launch);
	overview_add(overview, kernel, find_range(overview, view->kernel), view->caller, &launch,
		     is_listed);
}
