#include "daemon/user/session/series.h"

#include <math.h>

#include "daemon/user/devices/sampled_counters.h"
#include "proto/message.h"
#include "proto/protocol.h"

#define DEFAULT_INTERVAL_NS 2000
/* The rest of a burst is for the time that the launch takes to begin. */
#define LAUNCH_SAMPLES_MAX 800
#define IDLE_VARIATION 1.25
/* Of the way from the idlest sample to the busiest. */
#define BUSY_SHARE 0.25
#define SLOWDOWN_MAX 1.2
/* Of a counter's highest sample, as the device reads a little to prepare a launch. */
#define QUIET_SHARE 0.01

static void free_rows(void *rows)
{
	if (rows)
		g_array_unref(rows);
}

void series_finish(struct series *series)
{
	g_clear_pointer(&series->passes, g_ptr_array_unref);
	g_clear_pointer(&series->why_missing, g_free);
}

/* In steps, since each other interval programs the counters anew. */
uint32_t series_choose_interval(uint32_t least_ns, uint64_t duration_ns)
{
	uint64_t interval_ns = least_ns ? least_ns : DEFAULT_INTERVAL_NS;

	while (interval_ns < LIVE_INTERVAL_MAX_NS && interval_ns * LAUNCH_SAMPLES_MAX < duration_ns)
		interval_ns *= 2;
	return CLAMP(interval_ns, LIVE_INTERVAL_MIN_NS, LIVE_INTERVAL_MAX_NS);
}

static const GArray *rows_of(const struct series *series, unsigned pass)
{
	return series && series->passes && pass < series->passes->len ? series->passes->pdata[pass]
								      : NULL;
}

bool series_has_pass(const struct series *series, unsigned pass)
{
	return rows_of(series, pass) && !(series->is_slow && series->retried_passes == pass + 1);
}

static char *miss(struct series *series, const char *why)
{
	g_free(series->why_missing);
	return series->why_missing = g_strdup(why);
}

/* The most that a counter has in the rows that lie further from the launch than its neighbours. */
static double background_of(const double *values, size_t columns, size_t count, size_t column,
			    size_t first, size_t end)
{
	double most = 0;

	for (size_t i = 0; i < count; i++)
		if (i + 1 < first || i > end)
			most = fmax(most, values[i * columns + column]);
	return most;
}

static bool stands_out(const double *values, size_t columns, size_t count, size_t row, size_t first,
		       size_t end)
{
	for (size_t column = 1; column < columns; column++)
		if (values[row * columns + column] >
		    IDLE_VARIATION * background_of(values, columns, count, column, first, end))
			return true;
	return false;
}

bool series_find_launch(const double *values, size_t columns, size_t count, size_t *first,
			size_t *end)
{
	double least = INFINITY, most = 0;

	for (size_t i = 0; i < count; i++) {
		least = fmin(least, values[i * columns]);
		most = fmax(most, values[i * columns]);
	}

	double idle = IDLE_VARIATION * least,
	       busy = fmax(idle, least + BUSY_SHARE * (most - least));
	for (*first = 0; *first < count && !(values[*first * columns] > busy);)
		++*first;
	for (*end = count; *end > *first && !(values[(*end - 1) * columns] > busy);)
		--*end;
	if (*first == *end)
		return false;

	/* A small part of the launch is lost in that activity, but shows in the other counters. */
	bool begins_before =
		*first && (values[(*first - 1) * columns] > idle ||
			   stands_out(values, columns, count, *first - 1, *first, *end));
	bool ends_after = *end < count && (values[*end * columns] > idle ||
					   stands_out(values, columns, count, *end, *first, *end));
	*first -= begins_before;
	*end += ends_after;
	return *first && *end < count;
}

size_t series_skip_wait(const double *values, size_t columns, size_t count, size_t first,
			size_t end, size_t length)
{
	size_t start = end - first > length ? end - length : first;

	for (size_t column = 1; column < columns; column++) {
		double most = 0;

		for (size_t i = first; i < end; i++)
			most = fmax(most, values[i * columns + column]);

		double quiet =
			IDLE_VARIATION * background_of(values, columns, count, column, first, end) +
			QUIET_SHARE * most;
		for (size_t i = first; i < start; i++)
			if (values[i * columns + column] > quiet)
				start = i;
	}
	return start;
}

char *series_add_burst(struct series *series, const struct series_plan *plan, unsigned pass,
		       const Acu__SamplingAnswer *answer)
{
	size_t columns = sampled_counters_pass(plan->counters, pass)->len;
	size_t count = answer->n_values / columns, first, end;

	if (*answer->refusal || answer->n_times != count + 1)
		return miss(series,
			    *answer->refusal ? answer->refusal : "the sampler gave no samples");
	if (!series_find_launch(answer->values, columns, count, &first, &end))
		return miss(series, "no burst of samples held all of it");

	bool is_slow = series->expected_ns && end - first > 2 &&
		       (double)(answer->times[end - 1] - answer->times[first + 1]) >
			       SLOWDOWN_MAX * (double)series->expected_ns;
	series->interval_ns = (answer->times[end] - answer->times[first]) / (int64_t)(end - first);
	if (is_slow && series->interval_ns)
		first = series_skip_wait(answer->values, columns, count, first, end,
					 series->expected_ns / series->interval_ns + 1);

	GArray *rows = g_array_new(false, false, sizeof(double));
	g_array_append_vals(rows, answer->values + first * columns, (end - first) * columns);
	if (!series->passes) {
		series->passes = g_ptr_array_new_with_free_func(free_rows);
		g_ptr_array_set_size(series->passes, (int)plan->passes);
	}
	free_rows(series->passes->pdata[pass]);
	series->passes->pdata[pass] = rows;

	/* The first launch after the counters are programmed is slow to start. */
	series->is_slow = is_slow && series->retried_passes <= pass;
	if (!series->is_slow)
		return "";
	series->retried_passes = pass + 1;
	return "it was slow to start";
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
/* As counter data in which each sample is a launch. Returns their number. */
static size_t join_passes(const struct series *series, const struct series_plan *plan,
			  GByteArray *data)
{
	size_t count = 0;

	for (unsigned pass = 0; pass < plan->passes; pass++)
		if (rows_of(series, pass))
			count = MAX(count,
				    rows_of(series, pass)->len /
					    sampled_counters_pass(plan->counters, pass)->len);
	for (unsigned pass = 0; pass < plan->passes; pass++) {
		const GArray *rows = rows_of(series, pass);
		size_t length = count * sampled_counters_pass(plan->counters, pass)->len;
		g_autofree double *padded = g_new(double, length);

		for (size_t i = 0; i < length; i++)
			padded[i] = rows && i < rows->len ? g_array_index(rows, double, i) : NAN;
		sampled_counters_append(plan->counters, data, pass, padded, length);
	}
	return count;
}

/* For g_free(): all values of the first available metric, then those of the next. */
static float *evaluate(const struct series *series, const struct series_plan *plan,
		       Acu__Launch sample, size_t *count)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autofree double *counters = g_new(double, evaluator_counters(plan->evaluator)->len);
	g_autofree double *row = g_new(double, plan->available->len);
	g_autofree const char **reasons = g_new(const char *, plan->available->len);

	*count = join_passes(series, plan, bytes);

	const struct counter_data data = { bytes->data, bytes->len, true };
	float *values = g_new(float, plan->available->len **count);
	for (size_t i = 0; i < *count; i++) {
		sample.duration_ns = series->interval_ns;
		plan->counters->operations->evaluate(plan->counters, &data, i, counters);
		evaluator_run(plan->evaluator,
			      &(struct measurement){ &sample, counters, .missing_reason = "" }, row,
			      reasons);
		for (guint metric = 0; metric < plan->available->len; metric++)
			values[metric * *count + i] = (float)row[metric];
	}
	return values;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static bool has_number(const float *values, size_t count)
{
	while (count && isnan(values[count - 1]))
		count--;
	return count > 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
Acu__Series *series_to_message(const struct series *series, const struct series_plan *plan,
			       const Acu__Launch *launch, const char *why_none)
{
	g_autofree Acu__CounterTrack *tracks = g_new(Acu__CounterTrack, plan->wanted->len);
	g_autoptr(GPtrArray) list = g_ptr_array_new();
	Acu__Series message = ACU__SERIES__INIT;
	size_t count, taken = 0;
	g_autofree float *values = evaluate(series, plan, *launch, &count);
	const char *why = series && series->why_missing ? series->why_missing
			  : count                       ? "no sample has a value for it"
							: why_none;

	for (guint i = 0; i < plan->wanted->len; i++) {
		const struct metric *metric = plan->wanted->pdata[i];
		Acu__CounterTrack *track = &tracks[i];

		acu__counter_track__init(track);
		g_ptr_array_add(list, track);
		track->metric = (char *)metric->name;
		track->unit = (char *)metric->unit;
		if (metric->kind == METRIC_UNAVAILABLE) {
			track->absence = (char *)metric->why_unavailable;
			continue;
		}
		track->values = count ? values + taken++ * count : NULL;
		track->n_values = has_number(track->values, count) ? count : 0;
		track->absence = track->n_values ? "" : (char *)why;
	}
	message.interval_ns = series ? series->interval_ns : 0;
	message.n_tracks = list->len;
	message.tracks = (Acu__CounterTrack **)list->pdata;
	return message_copy(&message.base);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
