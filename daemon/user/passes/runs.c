#include "daemon/user/passes/runs.h"

#include <inttypes.h>

#include "daemon/user/passes/skipped_repeats.h"
#include "proto/protocol.h"

#define RECORDS_AT_ONCE 64
#define NAME_BYTES_SHOWN 200

struct run_process {
	char *name;
	/* Among its namesakes, from 1. */
	unsigned order;
	/* Of struct kept_launch, in the first run's order. */
	GPtrArray *launches;
	/* Of struct lookalikes, by match_key(). */
	GHashTable *by_key;
	/* Launches so far in the current run. */
	uint64_t launch_count;
	/* Its launches have come in another order, so their ordinals do not name them. */
	bool is_unordered;
	/* From skipped_repeats_choose(), or NULL. */
	GHashTable *skipped;
};

/* Launches that only their order tells apart. */
struct lookalikes {
	GPtrArray *launches;
	unsigned run;
	guint matched;
};

struct runs {
	const Acu__Settings *settings;
	struct recorder *recorder;
	struct spill *spill;
	unsigned current;
	unsigned needed;
	/* So many runs after the first collect the fast counters. */
	unsigned fast_count;
	/* Slow runs that had to be made a second time. */
	unsigned redone_count;
	/* The most passes that the fast ones take on a device of the first run. */
	unsigned fast_passes;
	int64_t begun_ns;
	bool has_diverged;
	bool has_overflowed;
	/* Why there is no run to count instructions, or NULL. */
	const char *why_no_counts;
	uint64_t longest_launch_ns;
	/* Of struct run_process, by name and order; and of counts, by name, for the current run. */
	GHashTable *processes;
	GHashTable *namesakes;
	/* Of struct kept_launch. */
	GPtrArray *launches;
	guint recorded;
	uint64_t missed_count;
	uint64_t surplus_count;
};

static void lookalikes_destroy(void *data)
{
	g_ptr_array_unref(((struct lookalikes *)data)->launches);
	g_free(data);
}

static void process_destroy(void *data)
{
	struct run_process *process = data;

	g_hash_table_unref(process->by_key);
	g_clear_pointer(&process->skipped, g_hash_table_unref);
	g_ptr_array_unref(process->launches);
	g_free(process->name);
	g_free(process);
}

struct runs *runs_create(const Acu__Settings *settings, struct recorder *recorder,
			 struct spill *spill)
{
	struct runs *runs = g_new(struct runs, 1);

	*runs = (struct runs){
		.settings = settings,
		.recorder = recorder,
		.spill = spill,
		.needed = 1,
		.begun_ns = clock_now_ns(),
		.processes =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, process_destroy),
		.namesakes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.launches = g_ptr_array_new_with_free_func(kept_launch_destroy),
	};
	return runs;
}

void runs_destroy(struct runs *runs)
{
	g_ptr_array_unref(runs->launches);
	g_hash_table_unref(runs->processes);
	g_hash_table_unref(runs->namesakes);
	g_free(runs);
}

unsigned runs_current(const struct runs *runs)
{
	return runs->current;
}

static bool is_fast_run(const struct runs *runs)
{
	return runs->current && runs->current <= runs->fast_count;
}

const struct pass_plan *runs_choose_plan(struct runs *runs, struct device *device)
{
	if (!runs->current && runs->settings->shares_slow_counters &&
	    !runs->settings->is_match_relaxed && !device->plan.is_device_wide &&
	    runs->settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__APPLICATION &&
	    device_runs_needed(device) > 1)
		runs->fast_passes =
			MAX(runs->fast_passes,
			    device_plan_group(device, ACU__COUNTER_GROUP__FAST_COUNTERS)->passes);
	return is_fast_run(runs) && device_fast_plan(device)->passes ? device_fast_plan(device)
								     : &device->plan;
}

void runs_adapt_plan(const struct runs *runs, const struct run_process *process,
		     const struct device *device, Acu__DevicePlan *plan)
{
	unsigned run = runs->current > runs->fast_count
			       ? (runs->current - runs->fast_count - runs->redone_count) %
					 device_runs_needed(device)
			       : 0;
	const GArray *skipped = process->skipped ? g_hash_table_lookup(process->skipped,
								       GUINT_TO_POINTER(device->id))
						 : NULL;

	plan->longest_launch_ns = runs->longest_launch_ns;
	if (is_fast_run(runs) && device_fast_plan(device)->passes)
		plan->pass = (runs->current - 1) % plan->passes;
	else if (run < plan->passes)
		plan->pass = run;
	else if (run == plan->passes && plan->samples_warps)
		plan->source_pass = ACU__SOURCE_PASS__SAMPLE_WARPS;
	else if (plan->counts_instructions && !runs->why_no_counts)
		plan->source_pass = ACU__SOURCE_PASS__COUNT_INSTRUCTIONS;
	if (skipped && (!plan->source_pass || runs->settings->source_launches)) {
		plan->n_skipped = skipped->len;
		plan->skipped = (void *)skipped->data;
	}
}

/* All that a process tells of itself and that holds in every run. Order decides the rest. */
static char *name_process(const Acu__Hello *hello)
{
	g_autofree char *name = g_utf8_make_valid(hello->process_name, -1);

	return hello->rank ? g_strdup_printf("%s of rank %u", name, hello->rank->number)
			   : g_steal_pointer(&name);
}

struct run_process *runs_identify_process(struct runs *runs, const Acu__Hello *hello)
{
	g_autofree char *name = name_process(hello);
	unsigned order = GPOINTER_TO_UINT(g_hash_table_lookup(runs->namesakes, name)) + 1;
	g_autofree char *key = g_strdup_printf("%u %s", order, name);
	struct run_process *process = g_hash_table_lookup(runs->processes, key);

	g_hash_table_insert(runs->namesakes, g_strdup(name), GUINT_TO_POINTER(order));
	if (!process) {
		process = g_new(struct run_process, 1);
		*process = (struct run_process){ g_strdup(name), order, g_ptr_array_new(),
						 .by_key = g_hash_table_new_full(
							 g_str_hash, g_str_equal, g_free,
							 lookalikes_destroy) };
		g_hash_table_insert(runs->processes, g_steal_pointer(&key), process);
	}
	process->launch_count = 0;
	return process;
}

static void append_extents(GString *text, const char *lead, const uint64_t *extents, size_t count)
{
	if (count == 3)
		g_string_append_printf(text, "%s(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", lead,
				       extents[0], extents[1], extents[2]);
}

static void append_traits(GString *text, const Acu__Launch *launch, Acu__Settings__Match match)
{
	if (match == ACU__SETTINGS__MATCH__NAME)
		return;
	append_extents(text, " ", launch->grid, launch->n_grid);
	append_extents(text, "x", launch->block, launch->n_block);
	if (launch->kernel_count)
		g_string_append_printf(text, " of %u launches", launch->kernel_count);
	if (match == ACU__SETTINGS__MATCH__ALL)
		g_string_append_printf(text, " in context %" PRIu64 " on stream %" PRIu64,
				       launch->context, launch->stream);
}

static char *match_key(const struct runs *runs, const struct finished_launch *launch)
{
	GString *key = g_string_new(NULL);

	g_string_printf(key, "%u %u", launch->device->id, launch->function->id);
	append_traits(key, launch->measurement.launch, runs->settings->match);
	return g_string_free(key, false);
}

static char *describe(const struct runs *runs, const struct finished_launch *launch)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "\"%.*s\"", NAME_BYTES_SHOWN, launch->function->demangled);
	append_traits(text, launch->measurement.launch,
		      MAX(runs->settings->match, ACU__SETTINGS__MATCH__GRID));
	g_string_append_printf(text, " on [%u]", launch->device->index);
	return g_string_free(text, false);
}

/* `found` is NULL if the process ended before its launch. */
static void diverge(struct runs *runs, const struct run_process *process,
		    const struct finished_launch *found)
{
	const struct kept_launch *expected = NULL;
	guint place = 0;

	for (; !expected && place < process->launches->len; place++)
		if (((struct kept_launch *)process->launches->pdata[place])->latest_run !=
		    runs->current)
			expected = process->launches->pdata[place];

	g_autofree char *now = found ? describe(runs, found) : g_strdup("missing");
	g_autofree char *then = expected ? describe(runs, &expected->first) : g_strdup("no more");
	runs->has_diverged = true;
	recorder_abort(
		runs->recorder,
		"Run %u differs from the first: launch %" PRIu64 " of process %s (number %u of "
		"that name) is %s, where the first run had %s. --app-replay-mode relaxed leaves "
		"such launches out.",
		runs->current + 1, found ? process->launch_count : place, process->name,
		process->order, now, then);
}

static struct kept_launch *keep(struct runs *runs, struct run_process *process,
				const struct finished_launch *launch)
{
	if (runs->launches->len == RUNS_MAX_LAUNCHES) {
		runs->has_overflowed = true;
		recorder_note(runs->recorder, true,
			      "Application replay takes only the first %d launches.",
			      RUNS_MAX_LAUNCHES);
		return NULL;
	}

	g_autofree char *key = match_key(runs, launch);
	struct lookalikes *lookalikes = g_hash_table_lookup(process->by_key, key);
	struct kept_launch *kept = kept_launch_create(launch, process, runs->spill);

	if (!lookalikes) {
		lookalikes = g_new(struct lookalikes, 1);
		*lookalikes = (struct lookalikes){ .launches = g_ptr_array_new() };
		g_hash_table_insert(process->by_key, g_steal_pointer(&key), lookalikes);
	}
	g_ptr_array_add(lookalikes->launches, kept);
	g_ptr_array_add(process->launches, kept);
	g_ptr_array_add(runs->launches, kept);
	return kept;
}

static struct kept_launch *match(struct runs *runs, const struct run_process *process,
				 const struct finished_launch *launch)
{
	g_autofree char *key = match_key(runs, launch);
	struct lookalikes *lookalikes = g_hash_table_lookup(process->by_key, key);

	if (lookalikes && lookalikes->run != runs->current)
		*lookalikes = (struct lookalikes){ lookalikes->launches, runs->current, 0 };
	if (lookalikes && lookalikes->matched < lookalikes->launches->len)
		return lookalikes->launches->pdata[lookalikes->matched++];
	if (runs->has_overflowed)
		return NULL;
	if (runs->settings->is_match_relaxed)
		runs->surplus_count++;
	else
		diverge(runs, process, launch);
	return NULL;
}

static void plan_for_source_passes(struct runs *runs, struct kept_launch *kept)
{
	const struct device *device = kept->first.device;
	const Acu__Launch *launch = kept->first.measurement.launch;

	if (launch->may_overlap && source_plan_counts(&device->source))
		runs->why_no_counts = WHY_NO_COUNTS_OF_OVERLAP;
	if (merge_is_complete(&kept->merge))
		runs->longest_launch_ns =
			MAX(runs->longest_launch_ns,
			    device_duration_ns(device, merge_values(&kept->merge)));
}

void runs_add(struct runs *runs, struct run_process *process, const struct finished_launch *launch,
	      const struct collected *collected)
{
	if (runs->has_diverged)
		return;
	process->launch_count++;

	struct kept_launch *kept =
		runs->current ? match(runs, process, launch) : keep(runs, process, launch);
	if (!kept)
		return;
	kept->latest_run = runs->current;
	process->is_unordered |=
		launch->measurement.launch->ordinal != kept->first.measurement.launch->ordinal;
	if (is_fast_run(runs)) {
		if (collected && device_fast_plan(launch->device)->passes)
			kept_launch_add_fast_pass(kept, collected);
		return;
	}
	kept_launch_add(kept, launch, collected);
	if (collected)
		plan_for_source_passes(runs, kept);
	if (collected && !runs->current)
		runs->needed = MAX(runs->needed, device_runs_needed(launch->device));
}

/* The fast runs are made where they promise to save twice what they cost. */
static void plan_fast_runs(struct runs *runs)
{
	int64_t run_ns = clock_now_ns() - runs->begun_ns - runs->launches->len * SLOW_LAUNCH_NS;
	int64_t saving_ns = 0, cost_ns = runs->fast_passes * MAX(run_ns, 0);
	struct run_process *process;
	GHashTableIter each;

	g_hash_table_iter_init(&each, runs->processes);
	while (runs->fast_passes && g_hash_table_iter_next(&each, NULL, (void **)&process))
		saving_ns += skipped_repeats_saving_ns(process->launches);
	runs->fast_count = saving_ns > 2 * cost_ns ? runs->fast_passes : 0;
	runs->needed += runs->fast_count;
}

static void choose_skipped(void *name, void *data, void *runs)
{
	struct run_process *process = data;
	(void)name;

	if (!process->is_unordered)
		process->skipped = skipped_repeats_choose(
			process->launches, ((struct runs *)runs)->settings->source_launches);
}

/* A process whose order has changed may have left out the wrong launches. */
static void redo_if_unordered(struct runs *runs)
{
	bool is_redone = false;
	struct run_process *process;
	GHashTableIter each;

	g_hash_table_iter_init(&each, runs->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
		if (!process->is_unordered || !process->skipped)
			continue;
		is_redone |= g_hash_table_size(process->skipped) > 0;
		g_clear_pointer(&process->skipped, g_hash_table_unref);
	}
	runs->redone_count += is_redone;
	runs->needed += is_redone;
}

unsigned runs_advance(struct runs *runs)
{
	for (guint i = 0; i < runs->launches->len && !runs->has_diverged; i++) {
		struct kept_launch *kept = runs->launches->pdata[i];

		if (kept->latest_run == runs->current || kept->was_missed)
			continue;
		if (runs->settings->is_match_relaxed) {
			kept->was_missed = true;
			runs->missed_count++;
		} else {
			diverge(runs, kept->process, NULL);
		}
	}
	if (!runs->current && runs->why_no_counts)
		runs->needed--;
	if (!runs->current)
		plan_fast_runs(runs);
	else if (runs->current == runs->fast_count)
		g_hash_table_foreach(runs->processes, choose_skipped, runs);
	else
		redo_if_unordered(runs);
	g_hash_table_remove_all(runs->namesakes);
	runs->current++;
	return runs->needed;
}

static void summarise(const struct runs *runs)
{
	if (runs->current < runs->needed && runs->needed > 1 && !runs->has_diverged)
		recorder_note(runs->recorder, true, "Application replay ended in run %u of %u.",
			      runs->current + 1, runs->needed);
	if (runs->missed_count || runs->surplus_count)
		recorder_note(runs->recorder, false,
			      "Left out, as they were not in every run: %" PRIu64
			      " of the first run's %u "
			      "launches, and %" PRIu64 " of later runs.",
			      runs->missed_count, runs->launches->len, runs->surplus_count);
}

bool runs_record_some(struct runs *runs)
{
	guint end = MIN(runs->recorded + RECORDS_AT_ONCE, runs->launches->len);

	for (; runs->recorded < end; runs->recorded++) {
		struct kept_launch *kept = runs->launches->pdata[runs->recorded];

		if (!kept->was_missed)
			kept_launch_record(kept, runs->recorder, runs->why_no_counts);
	}
	if (end < runs->launches->len)
		return true;
	summarise(runs);
	return false;
}
