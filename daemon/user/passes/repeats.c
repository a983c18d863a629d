#include "daemon/user/passes/repeats.h"

#include <math.h>

/* One kernel and shape may serve many problems, such as the matrix products of a model. */
#define ORIGINALS_OF_KERNEL_MAX 64
/* With the full set, one takes about 8 KB. */
#define ORIGINALS_MAX 8192

static void original_finish(void *original)
{
	g_free(((struct original *)original)->values);
}

void original_release(void *original)
{
	g_rc_box_release_full(original, original_finish);
}

/* Busy cycles and resident warps grow with the time, so their rates stay as they are. */
static bool is_rate_of_work(const char *name)
{
	return (g_str_has_suffix(name, "_elapsed") || g_str_has_suffix(name, ".per_second")) &&
	       !strstr(name, "__cycles_") && !strstr(name, "warps_");
}

double speedup_scale(struct speedup speedup, const char *name, double value)
{
	bool is_by_cycles = counter_is_per_unit_cycle(name) && speedup.in_cycles > 0;
	double scaled = value * (is_by_cycles ? speedup.in_cycles : speedup.in_time);
	bool is_possible = isfinite(scaled) && !(strstr(name, ".pct_") && scaled > 100);

	return is_rate_of_work(name) && is_possible ? scaled : value;
}

void original_keep(struct original *original, const struct finished_launch *launch,
		   const double *values, uint64_t id)
{
	uint64_t duration_ns = device_duration_ns(launch->device, values);

	original->has_failed = !values;
	original->missing_reason = g_intern_string(launch->measurement.missing_reason);
	original->duration_ns = duration_ns ? (double)duration_ns : original->fingerprint.parts[0];
	original->id = id;
	original->values = g_memdup2(
		values, sizeof(double) * evaluator_counters(launch->device->evaluator)->len);
}

bool *original_lend(const struct original *original, struct finished_launch *borrower,
		    const struct fingerprint *fingerprint, double *values)
{
	const struct device *device = borrower->device;
	const GPtrArray *names = evaluator_counters(device->evaluator);

	if (!original->values)
		return NULL;

	const struct speedup speedup = {
		original->duration_ns / fingerprint->parts[0],
		device_counter_value(device, original->values,
				     device->backend->slow_cycle_counter) /
			device_counter_value(device, values, device->backend->fast_cycle_counter)
	};
	bool *is_borrowed = g_new(bool, names->len);
	for (guint i = 0; i < names->len; i++)
		if ((is_borrowed[i] = isnan(values[i])))
			values[i] = speedup_scale(speedup, names->pdata[i], original->values[i]);
	borrower->identical_launch = original->id;
	return is_borrowed;
}

void repeats_init(struct repeats *repeats)
{
	*repeats = (struct repeats){ .originals = g_hash_table_new_full(
					     NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref) };
}

void repeats_finish(struct repeats *repeats)
{
	g_hash_table_unref(repeats->originals);
}

/* In tolerances, of the part that differs most. A part that is missing is infinitely far. */
static double distance(const struct fingerprint *original, const struct fingerprint *other)
{
	double greatest = 0;

	for (size_t i = 0; i < FINGERPRINT_PARTS_MAX; i++) {
		double difference = fabs(original->parts[i] - other->parts[i]);

		if (isnan(difference))
			return INFINITY;
		if (difference > 0)
			greatest = fmax(greatest, difference / original->tolerances[i]);
	}
	return greatest;
}

bool fingerprint_matches(const struct fingerprint *original, const struct fingerprint *other)
{
	return distance(original, other) <= 1;
}

static struct original *find_closest(const GPtrArray *originals,
				     const struct fingerprint *fingerprint)
{
	struct original *closest = NULL;
	double least = 1;

	for (guint i = 0; i < originals->len; i++) {
		struct original *original = originals->pdata[i];
		double own = distance(&original->fingerprint, fingerprint);

		if (!original->has_failed && own <= least) {
			closest = original;
			least = own;
		}
	}
	return closest;
}

static void *key_of(const struct finished_launch *launch)
{
	return GSIZE_TO_POINTER((size_t)launch->device->id << 32 |
				launch->measurement.launch->rotation);
}

bool repeats_know(const struct repeats *repeats, const struct finished_launch *launch,
		  const struct fingerprint *fingerprint)
{
	const GPtrArray *originals = g_hash_table_lookup(repeats->originals, key_of(launch));

	return originals && find_closest(originals, fingerprint);
}

struct original *repeats_find(struct repeats *repeats, const struct finished_launch *launch,
			      const struct fingerprint *fingerprint)
{
	const GPtrArray *originals = g_hash_table_lookup(repeats->originals, key_of(launch));
	struct original *original = originals ? find_closest(originals, fingerprint) : NULL;

	if (!original)
		return NULL;
	original->launch_count++;
	return g_rc_box_acquire(original);
}

struct original *repeats_match(struct repeats *repeats, const struct finished_launch *launch,
			       const struct fingerprint *fingerprint, bool *is_new)
{
	struct original *original = repeats_find(repeats, launch, fingerprint);

	*is_new = !original;
	if (original)
		return original;

	GPtrArray *originals = g_hash_table_lookup(repeats->originals, key_of(launch));
	original = g_rc_box_new0(struct original);
	*original = (struct original){ *fingerprint, .launch_count = 1 };
	if (originals &&
	    (originals->len == ORIGINALS_OF_KERNEL_MAX || repeats->count == ORIGINALS_MAX)) {
		g_ptr_array_remove_index(originals, 0);
		repeats->count--;
	}
	if (repeats->count == ORIGINALS_MAX)
		return original;
	if (!originals) {
		originals = g_ptr_array_new_with_free_func(original_release);
		g_hash_table_insert(repeats->originals, key_of(launch), originals);
	}
	g_ptr_array_add(originals, g_rc_box_acquire(original));
	repeats->count++;
	return original;
}
