#include "daemon/user/passes/merge.h"

#include <math.h>

#define WHY_REJECTED "the counter data of its passes could not be combined"

double *counters_evaluate(const struct device *device, const struct counter_data *data,
			  size_t place)
{
	g_autofree double *values = g_new(double, evaluator_counters(device->evaluator)->len);

	return device->counters->operations->evaluate(device->counters, data, place, values)
		       ? g_steal_pointer(&values)
		       : NULL;
}

double *counters_make_empty(const struct device *device)
{
	guint count = evaluator_counters(device->evaluator)->len;
	double *values = g_new(double, count);

	for (guint i = 0; i < count; i++)
		values[i] = NAN;
	return values;
}

double *counters_evaluate_fast(const struct device *device, const struct counter_data *data,
			       size_t place, struct fingerprint *fingerprint)
{
	if (!device_fast_plan(device)->passes)
		return NULL;

	g_autofree double *values = g_new(double, evaluator_counters(device->evaluator)->len);
	return device->counters->operations->evaluate_fast(device->counters, data, place, values,
							   fingerprint)
		       ? g_steal_pointer(&values)
		       : NULL;
}

static void begin(struct merge *merge, const struct device *device, struct spill *spill,
		  const struct pass_plan *plan)
{
	*merge = (struct merge){ device, spill, .plan = plan,
				 .has_pass = g_new0(bool, plan->passes) };
}

void merge_init(struct merge *merge, const struct device *device, struct spill *spill)
{
	begin(merge, device, spill, &device->plan);
}

void merge_init_fast(struct merge *merge, const struct device *device, struct spill *spill)
{
	begin(merge, device, spill, device_fast_plan(device));
}

void merge_finish(struct merge *merge)
{
	spill_release(merge->spill, &merge->slot);
	g_free(merge->has_pass);
	g_free(merge->values);
}

bool merge_is_complete(const struct merge *merge)
{
	return merge->passes == merge->plan->passes;
}

static bool *place_of(const struct merge *merge, const struct collected *collected, unsigned step)
{
	return &merge->has_pass[(collected->first_pass + step) % merge->plan->passes];
}

static void evaluate(struct merge *merge, const GByteArray *image)
{
	const struct counter_data data = { image->data, image->len, merge_is_complete(merge) };

	merge->values =
		merge->plan == &merge->device->plan
			? counters_evaluate(merge->device, &data, 0)
			: counters_evaluate_fast(merge->device, &data, 0, &merge->fingerprint);
	if (!merge->values)
		merge->why_stuck = WHY_REJECTED;
}

bool merge_add(struct merge *merge, const struct collected *collected)
{
	struct counter_source *counters = merge->device->counters;
	g_autoptr(GByteArray) image = g_byte_array_new();
	unsigned new_passes = 0;

	for (unsigned i = 0; i < collected->passes; i++)
		new_passes += !*place_of(merge, collected, i);
	if (!new_passes || merge->why_stuck)
		return false;
	merge->why_stuck = spill_read(merge->spill, &merge->slot, image);
	if (!merge->why_stuck &&
	    !counters->operations->merge(counters, image, &collected->data, collected->place))
		merge->why_stuck = WHY_REJECTED;
	if (merge->why_stuck)
		return false;

	for (unsigned i = 0; i < collected->passes; i++)
		*place_of(merge, collected, i) = true;
	merge->passes += new_passes;
	merge->launches++;
	g_clear_pointer(&merge->values, g_free);
	if (!merge_is_complete(merge))
		merge->why_stuck = spill_write(merge->spill, &merge->slot, image);
	/* Nothing more will be added, and values take a thousandth of the room. */
	if (merge_is_complete(merge) || merge->why_stuck) {
		evaluate(merge, image);
		spill_release(merge->spill, &merge->slot);
	}
	return true;
}

const double *merge_values(struct merge *merge)
{
	if (merge->values || !merge->slot.size)
		return merge->values;

	g_autoptr(GByteArray) image = g_byte_array_new();
	const char *why = spill_read(merge->spill, &merge->slot, image);
	if (why)
		merge->why_stuck = why;
	else
		evaluate(merge, image);
	return merge->values;
}
