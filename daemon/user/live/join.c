#include "daemon/user/live/join.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/user/devices/live_counters.h"
#include "daemon/user/live/alignment.h"
#include "daemon/user/live/attribution.h"
#include "daemon/user/live/estimates.h"
#include "daemon/user/live/intervals.h"
#include "daemon/user/live/tracks.h"
#include "proto/filter/variant.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"
#include "proto/trace_kind.h"

/* Processes deliver their events at different times. */
#define SETTLE_NS NS_PER_SECOND
/* Launches wait for later bursts, which may bring their kernel's estimate. */
#define HOLD_NS (5 * NS_PER_SECOND)
#define HELD_WORK_MAX 300000
#define HELD_BURSTS_MAX 32
#define TRACKED_BURSTS_MAX 16
/* Of each burst, once LIVE_LAUNCHES_MAX is reached. */
#define LATE_LAUNCHES_MAX 500
/* Beyond what alignment can shift. */
#define MARGIN_NS NS_PER_MS
#define RESOLVED_SHARE 0.8
/* A launch still counts as alone with other work beside it for this share of its time. */
#define OVERLAPPED_SHARE 0.2
/* A burst seldom holds the whole of a launch that is longer than this share of it. */
#define LONG_SHARE 0.25
#define WARP_THREADS 32

#define WHY_UNSAMPLED                                                                        \
	"no burst of samples held it, or enough launches like it; run more steps, or raise " \
	"--pm-sampling-interval"
#define WHY_OVERLAPPED "it ran beside other work, and too few like it were sampled alone"
#define WHY_UNTRACED "the trace of some work at that time came too late, or never"
#define WHY_SHORT "it is too short for the samples, and too few like it were sampled"

/* A kernel, a copy or a fill from the trace, while it waits for its samples. */
struct work {
	int64_t start_ns;
	int64_t end_ns;
	/* Of its kernel and shape, and of those with the work before it, which shapes the caches.
	 */
	uint64_t key;
	uint64_t key_in_order;
	/* NULL for a copy or a fill. */
	const Acu__Function *function;
	uint64_t context;
	uint64_t stream;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t process;
	uint32_t caller;
	uint32_t registers;
	float resolution_pct;
	/* Its own counts and its burst's steady values, if it is well resolved. Otherwise why not.
	 */
	double *row;
	const char *why_no_row;
	bool is_recorded_late;
	/* A long launch comes in several bursts, and counts once. */
	bool is_in_estimate;
	/* Bursts of its time were joined before it came, and others were charged with its counts.
	 */
	bool is_overdue;
};

struct join {
	struct session *session;
	const struct device *device;
	/* NULL if the device has no live counters. */
	const struct live_columns *columns;
	struct estimates *estimates;
	/* Of struct work and of struct burst. Both wait here until the other has caught up. */
	GArray *work;
	GQueue bursts;
	int64_t latest_ns;
	int64_t advanced_ns;
	/* The ends of the last joined burst, and of the last recorded launch that one had held. */
	int64_t joined_ns;
	int64_t final_ns;
	/* A process has gone by this time, without the trace of some of its work. */
	int64_t incomplete_ns;
	bool has_mixed_values;
	uint64_t last_key;
	int64_t shift_ns;
	unsigned burst_count, tracked_count, lost_count;
	char *why_lost;
	uint64_t measured_count, estimated_count, recorded_count, left_out_count;
	double kernel_ns, covered_ns;
};

static void work_clear(void *work)
{
	g_free(((struct work *)work)->row);
}

static void burst_destroy(void *data)
{
	struct burst *burst = data;

	g_free(burst->times);
	g_free(burst->values);
	g_free(burst);
}

struct join *join_create(struct session *session, const struct device *device)
{
	struct join *join = g_new(struct join, 1);

	*join = (struct join){ session, device,
			       .work = g_array_new(false, false, sizeof(struct work)) };
	g_array_set_clear_func(join->work, work_clear);
	if (device->plan.is_live) {
		join->columns = live_counters_columns(device->counters);
		join->estimates =
			estimates_create(join->columns->names->len, join->columns->counts);
	}
	return join;
}

void join_destroy(struct join *join)
{
	g_clear_pointer(&join->estimates, estimates_destroy);
	g_queue_clear_full(&join->bursts, burst_destroy);
	g_array_unref(join->work);
	g_free(join->why_lost);
	g_free(join);
}

static struct work *work_at(const struct join *join, size_t place)
{
	return &g_array_index(join->work, struct work, place);
}

/* Returns whether the launch has values of its own now. */
static bool take_share(struct join *join, struct work *work, const struct share *share,
		       double burst_ns)
{
	double duration_ns = (double)(work->end_ns - work->start_ns);
	double coverage = MIN(share->covered_ns / duration_ns, 1);
	bool is_whole = share->covered_ns >= duration_ns;
	bool is_alone = share->overlapped_ns <= OVERLAPPED_SHARE * duration_ns;
	bool is_resolved =
		is_whole && is_alone && share->resolved_ns >= RESOLVED_SHARE * duration_ns;

	join->covered_ns += share->covered_ns;
	if (is_whole) {
		work->resolution_pct = (float)MIN(100 * share->resolved_ns / duration_ns, 100);
		work->why_no_row = is_alone ? WHY_SHORT : WHY_OVERLAPPED;
	}
	if (is_resolved)
		work->row = g_memdup2(share->counts, join->columns->names->len * sizeof(double));
	if (is_alone && (is_whole || (coverage > 0 && duration_ns > LONG_SHARE * burst_ns))) {
		estimates_add(join->estimates, work->key_in_order, duration_ns, share->counts,
			      coverage, is_resolved, !work->is_in_estimate);
		estimates_add(join->estimates, work->key, duration_ns, share->counts, coverage,
			      is_resolved, !work->is_in_estimate);
		work->is_in_estimate = true;
	}
	return is_resolved;
}

static void join_burst(struct join *join, struct burst *burst)
{
	g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));
	g_autoptr(GPtrArray) owners = g_ptr_array_new();
	int64_t start_ns = burst->times[0], end_ns = burst->times[burst->sample_count];
	size_t length = join->columns->names->len, resolved_count = 0;

	for (guint i = 0; i < join->work->len && work_at(join, i)->start_ns < end_ns + MARGIN_NS;
	     i++) {
		struct work *work = work_at(join, i);

		if (work->end_ns <= start_ns - MARGIN_NS)
			continue;
		g_array_append_vals(shares,
				    &(struct share){ work->start_ns, work->end_ns,
						     work->key_in_order,
						     .is_kernel = work->function },
				    1);
		g_ptr_array_add(owners, work);
	}
	if (!shares->len)
		return;
	join->joined_ns = end_ns;

	struct share *all = (void *)shares->data;
	g_autofree double *rows = g_new0(double, shares->len *length);
	join->shift_ns = alignment_find_shift(burst, all, shares->len, join->shift_ns);
	for (size_t i = 0; i <= burst->sample_count; i++)
		burst->times[i] += join->shift_ns;
	for (guint i = 0; i < shares->len; i++) {
		all[i].counts = rows + i * length;
		memcpy(all[i].counts + burst->counts,
		       burst->values + burst->sample_count * burst->counts,
		       (length - burst->counts) * sizeof(*rows));
	}
	attribution_share_out(burst, all, shares->len);
	for (guint i = 0; i < shares->len; i++) {
		struct work *work = owners->pdata[i];

		if (work->function && !work->row &&
		    take_share(join, work, &all[i], (double)(end_ns - start_ns)))
			work->is_recorded_late = resolved_count++ < LATE_LAUNCHES_MAX;
	}
	if (join->tracked_count++ < TRACKED_BURSTS_MAX)
		tracks_record(join->session, join->device, burst);
}

static double warps_of(const struct work *work)
{
	double threads = (double)work->block[0] * work->block[1] * work->block[2];

	return (double)work->grid[0] * work->grid[1] * work->grid[2] * ceil(threads / WARP_THREADS);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
/* Gives the launch its counters, or the reason why it has none. */
static void evaluate(struct join *join, const struct work *work, struct finished_launch *launch,
		     double *counters)
{
	g_autofree double *estimate = g_new(double, join->columns->names->len);
	struct live_reading reading = { work->row, (double)(work->end_ns - work->start_ns),
					warps_of(work), .resolution_pct = work->resolution_pct };
	const uint64_t keys[] = { work->key_in_order, work->key };

	for (size_t i = 0; !reading.row && i < COUNT_OF(keys); i++) {
		reading.estimated_from =
			estimates_find(join->estimates, keys[i], reading.duration_ns, estimate);
		reading.row = reading.estimated_from ? estimate : NULL;
	}
	live_counters_evaluate(join->device->counters, &reading, counters);
	join->measured_count += work->row != NULL;
	join->estimated_count += reading.estimated_from != 0;
	launch->measurement.counters = counters;
	launch->source_launches = reading.estimated_from;
	launch->passes = reading.row != NULL;
	if (reading.row)
		launch->measurement.missing_reason = work->row
							     ? "the samples do not give this value"
							     : "its values are an estimate";
	else if (work->why_no_row)
		launch->measurement.missing_reason = work->why_no_row;
	else
		launch->measurement.missing_reason =
			join->why_lost ? join->why_lost : WHY_UNSAMPLED;
	launch->is_short_by_design = reading.row != NULL;
}

static void record_launch(struct join *join, const struct work *work)
{
	g_autofree double *counters =
		g_new(double, evaluator_counters(join->device->evaluator)->len);
	uint64_t grid[3], block[3];
	Acu__Resources resources = ACU__RESOURCES__INIT;
	Acu__Launch launch = ACU__LAUNCH__INIT;
	struct finished_launch finished = { work->process, join->device, work->function,
					    .measurement = { &launch, .missing_reason = "" } };

	for (size_t i = 0; i < 3; i++) {
		grid[i] = work->grid[i];
		block[i] = work->block[i];
	}
	resources.registers_per_thread =
		work->registers > VARIANT_REGISTERS_MIN ? (int64_t)work->registers : -1;
	resources.static_shared_bytes = resources.dynamic_shared_bytes = -1;
	resources.stack_bytes_per_thread = resources.resident_blocks = -1;
	launch.resources = &resources;
	launch.context = work->context;
	launch.stream = work->stream;
	launch.caller = work->caller;
	launch.n_grid = *grid ? 3 : 0;
	launch.n_block = *block ? 3 : 0;
	launch.grid = grid;
	launch.block = block;
	launch.duration_ns = work->end_ns - work->start_ns;
	if (join->columns)
		evaluate(join, work, &finished, counters);
	join->recorded_count++;
	recorder_kernel(join->session->recorder, &finished);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static int compare_starts(const void *first, const void *second)
{
	const struct work *a = first, *b = second;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static GArray *take_overdue_times(struct join *join)
{
	GArray *times = g_array_new(false, false, sizeof(struct interval));

	for (guint i = 0; i < join->work->len; i++) {
		struct work *work = work_at(join, i);

		if (work->is_overdue)
			intervals_add(times, work->start_ns, work->end_ns);
		work->is_overdue = false;
	}
	return times;
}

/*
 * A kernel's record comes only once it has ended, when those beside it have long seemed alone.
 * Takes back the values and the estimates that include counts of such overdue work.
 */
static void correct_for_overdue_work(struct join *join)
{
	g_autoptr(GArray) times = take_overdue_times(join);

	/* Launches that are recorded already may have such values. */
	if (times->len && g_array_index(times, struct interval, 0).start_ns < join->final_ns) {
		join->has_mixed_values = true;
		estimates_forget_all(join->estimates);
	}
	for (guint i = 0, first = 0; first < times->len && i < join->work->len; i++) {
		struct work *work = work_at(join, i);
		int64_t overlapped_ns =
			intervals_cover_ns(times, &first, work->start_ns, work->end_ns);

		if (!work->is_in_estimate ||
		    (double)overlapped_ns <=
			    OVERLAPPED_SHARE * (double)(work->end_ns - work->start_ns))
			continue;
		estimates_forget(join->estimates, work->key_in_order);
		estimates_forget(join->estimates, work->key);
		g_clear_pointer(&work->row, g_free);
		work->why_no_row = WHY_OVERLAPPED;
		work->resolution_pct = NAN;
		work->is_in_estimate = work->is_recorded_late = false;
	}
}

static void put_in_order(struct join *join)
{
	uint64_t previous = join->last_key;

	g_array_sort(join->work, compare_starts);
	correct_for_overdue_work(join);
	for (guint i = 0; i < join->work->len; i++) {
		work_at(join, i)->key_in_order = hash_number(work_at(join, i)->key, previous);
		previous = work_at(join, i)->key;
	}
}

/* All work that starts before `settled_ns` has arrived, and none from before `due_ns` may wait. */
static void advance(struct join *join, int64_t settled_ns, int64_t due_ns)
{
	struct burst *burst;
	guint done = 0;

	put_in_order(join);
	while ((burst = g_queue_peek_head(&join->bursts)) &&
	       burst->times[burst->sample_count] < settled_ns) {
		join_burst(join, burst);
		burst_destroy(g_queue_pop_head(&join->bursts));
	}
	if (burst)
		due_ns = MIN(due_ns, burst->times[0] - MARGIN_NS);
	for (; done < join->work->len &&
	       (work_at(join, done)->end_ns < due_ns || join->work->len - done > HELD_WORK_MAX);
	     done++) {
		const struct work *work = work_at(join, done);

		join->last_key = work->key;
		if (work->is_in_estimate)
			join->final_ns = MAX(join->final_ns, work->end_ns);
		if (work->function &&
		    (join->recorded_count < LIVE_LAUNCHES_MAX || work->is_recorded_late))
			record_launch(join, work);
		else if (work->function)
			join->left_out_count++;
	}
	g_array_remove_range(join->work, 0, done);
	join->advanced_ns = join->latest_ns;
}

static struct work work_of(const struct join *join, const Acu__TraceSite *site)
{
	struct work work = { .key = hash_number(HASH_START, site->kind),
			     .context = site->context,
			     .stream = site->stream,
			     .registers = site->registers,
			     .resolution_pct = NAN };

	if (site->kind != ACU__TRACE_KIND__TRACE_KERNEL) {
		work.key = hash_text(work.key, site->name);
		return work;
	}
	work.function = recorder_function_by_id(join->session->recorder, site->function);
	work.key = hash_number(hash_number(work.key, site->function), site->registers);
	for (size_t i = 0; i < 3; i++) {
		work.grid[i] = site->n_grid == 3 ? (uint32_t)site->grid[i] : 0;
		work.block[i] = site->n_block == 3 ? (uint32_t)site->block[i] : 0;
		work.key = hash_number(hash_number(work.key, work.grid[i]), work.block[i]);
	}
	return work;
}

/* Work that has yet to arrive may have run in them, and would be charged to its neighbours. */
static void drop_bursts_between(struct join *join, int64_t from_ns, int64_t to_ns)
{
	for (GList *link = join->bursts.head, *next; link; link = next) {
		struct burst *burst = link->data;
		int64_t end_ns = burst->times[burst->sample_count];

		next = link->next;
		if (end_ns < from_ns || end_ns >= to_ns)
			continue;
		burst_destroy(burst);
		g_queue_delete_link(&join->bursts, link);
		join->burst_count--;
		join_lose_burst(join, WHY_UNTRACED);
	}
}

void join_drop_bursts_from(struct join *join, int64_t from_ns)
{
	drop_bursts_between(join, from_ns, INT64_MAX);
	join->incomplete_ns = clock_realtime_ns();
}

static void advance_with_trace(struct join *join, int64_t collected_ns)
{
	bool is_crowded = join->work->len > HELD_WORK_MAX;
	bool holds = !is_crowded && join->recorded_count + join->work->len < LIVE_LAUNCHES_MAX;
	bool is_late = collected_ns < join->latest_ns - SETTLE_NS;
	int64_t settled_ns = join->latest_ns - (is_crowded ? SETTLE_NS / 4 : SETTLE_NS);

	if (!is_crowded && join->latest_ns - join->advanced_ns <= SETTLE_NS / 2)
		return;
	if (is_late && is_crowded)
		drop_bursts_between(join, collected_ns, settled_ns);
	advance(join, is_late && !is_crowded ? collected_ns : settled_ns,
		join->latest_ns - (holds ? HOLD_NS : SETTLE_NS));
}

void join_add_batch(struct join *join, const Acu__TraceBatch *batch, int64_t collected_ns)
{
	uint64_t start_ns = 0;

	for (size_t i = 0; i < batch->n_site_places; i++) {
		const Acu__TraceSite *site = batch->sites[batch->site_places[i]];
		uint64_t duration_ns = MAX(batch->durations[i], 1);

		start_ns += (uint64_t)batch->start_steps[i];
		if (!trace_kind_is_device_work(site->kind) || site->device != join->device->id ||
		    start_ns > INT64_MAX / 4 || duration_ns > INT64_MAX / 4)
			continue;

		struct work work = work_of(join, site);
		work.start_ns = (int64_t)start_ns;
		work.end_ns = (int64_t)(start_ns + duration_ns);
		work.is_overdue = work.start_ns < join->joined_ns;
		work.process = batch->process;
		work.caller = batch->n_callers ? batch->callers[i] : 0;
		g_array_append_val(join->work, work);
		join->latest_ns = MAX(join->latest_ns, work.start_ns);
		join->kernel_ns += work.function ? (double)duration_ns : 0;
	}
	advance_with_trace(join, collected_ns);
}

bool join_add_burst(struct join *join, const Acu__SamplingAnswer *answer)
{
	size_t count = answer->n_times - 1, counts = join->columns->counts;
	struct burst burst = { count, .counts = counts };

	if (answer->n_times < 2 ||
	    answer->n_values != (count - 1) * counts + join->columns->names->len)
		return false;
	if (answer->times[0] < join->incomplete_ns) {
		join_lose_burst(join, WHY_UNTRACED);
		return true;
	}
	burst.times = g_memdup2(answer->times, answer->n_times * sizeof(*answer->times));
	burst.values = g_memdup2(answer->values, answer->n_values * sizeof(*answer->values));
	g_queue_push_tail(&join->bursts, g_memdup2(&burst, sizeof(burst)));
	join->burst_count++;
	return true;
}

void join_lose_burst(struct join *join, const char *why)
{
	join->lost_count++;
	g_free(join->why_lost);
	join->why_lost = g_strdup(why);
}

bool join_is_full(const struct join *join)
{
	return join->bursts.length >= HELD_BURSTS_MAX;
}

void join_conclude(struct join *join)
{
	struct recorder *recorder = join->session->recorder;
	const char *name = join->device->report->name;

	advance(join, INT64_MAX, INT64_MAX);
	if (join->lost_count)
		recorder_note(recorder, false, "On %s, %u of %u bursts of samples are missing: %s.",
			      name, join->lost_count, join->lost_count + join->burst_count,
			      join->why_lost);
	if (join->has_mixed_values)
		recorder_note(recorder, false,
			      "On %s, the trace of some work came seconds late, as a very long "
			      "kernel's does. Values of launches beside it may include its share.",
			      name);
	if (join->left_out_count)
		recorder_note(recorder, false,
			      "On %s, %" PRIu64
			      " launches are only in the trace: after the first %d, "
			      "only measured ones get counters.",
			      name, join->left_out_count, LIVE_LAUNCHES_MAX);
	if (!join->columns || !(join->kernel_ns > 0))
		return;

	g_autofree char *text = g_strdup_printf(
		"On device %u, samples cover %.3g%% of the kernels' time: %" PRIu64
		" launches have values of their own, and %" PRIu64 " their kernel's estimate",
		join->device->index, 100 * join->covered_ns / join->kernel_ns, join->measured_count,
		join->estimated_count);
	recorder_routine_note(recorder, text);
}
