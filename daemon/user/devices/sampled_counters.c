#include "daemon/user/devices/sampled_counters.h"

#include <math.h>

#include "daemon/backends/sampling.h"
#include "daemon/user/devices/sampled_source.h"

/* Counter data is a run of these, each followed by one row of values for every launch. */
struct block {
	uint32_t pass;
	uint32_t launches;
};

struct place {
	unsigned pass;
	unsigned column;
};

struct sampled_counters {
	struct sampled_source base;
	/* Of arrays of names. */
	GPtrArray *passes;
	/* One for each name that was asked for. */
	GArray *places;
	bool has_guard;
	/* NULL, or the first name of each pass. */
	const char *leader;
	/* The fast counters are one more pass, after the plan's. It begins with these parts. */
	const struct fingerprint_part *parts[FINGERPRINT_PARTS_MAX];
	size_t part_count;
};

/* A fingerprint needs these parts, which come first. */
enum {
	DURATION,
	INSTRUCTIONS,
	SECTORS
};

static const GPtrArray *names_of(const struct sampled_counters *counters, unsigned pass)
{
	return counters->passes->pdata[pass];
}

static bool describe(struct counter_source *source, const char *name,
		     struct counter_description *description)
{
	struct sampled_counters *counters = (struct sampled_counters *)source;
	const struct sampling_operations *sampling = counters->base.backend->sampling;

	if (!counters->base.known->operations->describe(counters->base.known, name, description))
		return false;
	description->why_withdrawn = sampling->why_not_sampled(counters->base.catalogue, name);
	description->approximate = sampling->approximation(name);
	return !description->why_withdrawn;
}

static bool fit_one_pass(struct sampled_counters *counters, const char *const *names, size_t count)
{
	return counters->base.backend->sampling->fit_one_pass(counters->base.catalogue, names,
							      count);
}

static bool add_if_it_fits(struct sampled_counters *counters, GPtrArray *names, const char *name)
{
	if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
		return false;
	g_ptr_array_add(names, (char *)name);
	if (fit_one_pass(counters, (const char **)names->pdata, names->len))
		return true;
	g_ptr_array_set_size(names, (int)names->len - 1);
	return false;
}

/* The first pass with room for it. Each name fits a pass by itself, or describe() had failed. */
static struct place find_place(struct sampled_counters *counters, const char *name)
{
	for (struct place place = { 0 };; place.pass++) {
		if (place.pass == counters->passes->len)
			g_ptr_array_add(counters->passes, g_ptr_array_new());

		GPtrArray *names = counters->passes->pdata[place.pass];
		bool is_new = !names->len;
		if (is_new && counters->leader)
			g_ptr_array_add(names, (char *)counters->leader);
		if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, &place.column))
			return place;
		place.column = names->len;
		if (is_new)
			g_ptr_array_add(names, (char *)name);
		if (is_new || add_if_it_fits(counters, names, name))
			return place;
	}
}

static bool plan(struct counter_source *source, const char **names, size_t count,
		 struct pass_plan *result, GError **error)
{
	struct sampled_counters *counters = (struct sampled_counters *)source;
	const char *guard =
		counters->base.backend->sampling->host_access_counter(counters->base.catalogue);
	(void)error;

	/* The guard serves replay, so it must not be what makes a replay necessary. */
	bool omits_guard = guard && !counters->leader && !result->is_replayed_anyway &&
			   fit_one_pass(counters, names, count);

	counters->has_guard = guard && !counters->leader && !omits_guard;
	if (counters->has_guard)
		find_place(counters, guard);
	for (size_t i = 0; i < count; i++) {
		struct place place = find_place(counters, names[i]);

		g_array_append_val(counters->places, place);
	}
	*result = (struct pass_plan){ .passes = counters->passes->len,
				      .omits_guard = omits_guard,
				      .is_device_wide = true };
	return true;
}

static const char *name_at(const struct sampled_counters *counters, guint index)
{
	struct place place = g_array_index(counters->places, struct place, index);

	return names_of(counters, place.pass)->pdata[place.column];
}

static bool plan_fast(struct counter_source *source, struct pass_plan *result)
{
	struct sampled_counters *counters = (struct sampled_counters *)source;
	const struct sampling_operations *sampling = counters->base.backend->sampling;
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	if (counters->passes->len < 2)
		return false;
	for (size_t i = 0; sampling->fingerprint[i].name; i++) {
		if (add_if_it_fits(counters, names, sampling->fingerprint[i].name))
			counters->parts[counters->part_count++] = &sampling->fingerprint[i];
		else if (i <= SECTORS)
			return false;
	}
	for (guint i = 0; i < counters->places->len; i++)
		if (sampling->is_fast(name_at(counters, i)))
			add_if_it_fits(counters, names, name_at(counters, i));
	g_ptr_array_add(counters->passes, g_steal_pointer(&names));
	*result = (struct pass_plan){ .passes = 1, .is_device_wide = true };
	return true;
}

/* For each pass, this launch's row or NULL. NULL for bad data, which has been in the target. */
static GPtrArray *find_rows(const struct sampled_counters *counters,
			    const struct counter_data *data, size_t launch)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	struct block block;
	size_t at = 0;

	g_ptr_array_set_size(rows, (int)counters->passes->len);
	while (data->size - at >= sizeof(block)) {
		memcpy(&block, data->bytes + at, sizeof(block));
		at += sizeof(block);
		if (block.pass >= counters->passes->len || launch >= block.launches)
			return NULL;

		size_t row_bytes = names_of(counters, block.pass)->len * sizeof(double);
		if (block.launches > (data->size - at) / row_bytes)
			return NULL;
		if (!rows->pdata[block.pass])
			rows->pdata[block.pass] = (uint8_t *)data->bytes + at + launch * row_bytes;
		at += block.launches * row_bytes;
	}
	return at == data->size ? g_steal_pointer(&rows) : NULL;
}

static double value_at(const GPtrArray *rows, struct place place)
{
	const uint8_t *row = rows->pdata[place.pass];
	double value = NAN;

	if (row)
		memcpy(&value, row + place.column * sizeof(value), sizeof(value));
	return isfinite(value) ? value : NAN;
}

static bool evaluate(struct counter_source *source, const struct counter_data *data, size_t launch,
		     double *values)
{
	const struct sampled_counters *counters = (struct sampled_counters *)source;
	g_autoptr(GPtrArray) rows = find_rows(counters, data, launch);

	if (!rows)
		return false;
	for (guint i = 0; i < counters->places->len; i++)
		values[i] = value_at(rows, g_array_index(counters->places, struct place, i));
	return true;
}

static bool evaluate_fast(struct counter_source *source, const struct counter_data *data,
			  size_t launch, double *values, struct fingerprint *fingerprint)
{
	const struct sampled_counters *counters = (struct sampled_counters *)source;
	g_autoptr(GPtrArray) rows = find_rows(counters, data, launch);
	struct place place = { counters->passes->len - 1, INSTRUCTIONS };

	if (!rows)
		return false;

	double instructions = value_at(rows, place);
	*fingerprint = (struct fingerprint){ 0 };
	for (place.column = 0; place.column < counters->part_count; place.column++) {
		double value = fingerprint->parts[place.column] = value_at(rows, place);

		fingerprint->tolerances[place.column] =
			fingerprint_tolerance(counters->parts[place.column], value, instructions);
	}
	for (guint i = 0; i < counters->places->len; i++)
		values[i] = g_ptr_array_find_with_equal_func(counters->passes->pdata[place.pass],
							     name_at(counters, i), g_str_equal,
							     &place.column)
				    ? value_at(rows, place)
				    : NAN;
	return true;
}

static bool spared_host_memory(struct counter_source *source, const struct counter_data *data,
			       size_t launch)
{
	const struct sampled_counters *counters = (struct sampled_counters *)source;
	g_autoptr(GPtrArray) rows = find_rows(counters, data, launch);

	return counters->has_guard && rows && value_at(rows, (struct place){ 0 }) == 0;
}

static const char *why_no_merging(struct counter_source *source)
{
	(void)source;
	return NULL;
}

static void append_block(const struct sampled_counters *counters, GByteArray *data,
			 struct block block, const void *rows)
{
	g_byte_array_append(data, (const uint8_t *)&block, sizeof(block));
	g_byte_array_append(data, rows,
			    sizeof(double) * block.launches * names_of(counters, block.pass)->len);
}

static bool merge(struct counter_source *source, GByteArray *merged,
		  const struct counter_data *data, size_t launch)
{
	const struct sampled_counters *counters = (struct sampled_counters *)source;
	g_autoptr(GPtrArray) rows = find_rows(counters, data, launch);

	if (!rows)
		return false;
	for (unsigned pass = 0; pass < counters->passes->len; pass++)
		if (rows->pdata[pass])
			append_block(counters, merged, (struct block){ pass, 1 },
				     rows->pdata[pass]);
	return true;
}

static void destroy(struct counter_source *source)
{
	struct sampled_counters *counters = (struct sampled_counters *)source;

	sampled_source_close(&counters->base);
	g_ptr_array_unref(counters->passes);
	g_array_unref(counters->places);
	g_free(counters);
}

struct counter_source *sampled_counters_open(const struct backend_setup *usable,
					     const Acu__DeviceReport *device, GError **error)
{
	static const struct counter_operations operations = {
		.describe = describe,
		.list_stems = sampled_source_list_stems,
		.list_suffixes = sampled_source_list_suffixes,
		.plan = plan,
		.evaluate = evaluate,
		.spared_host_memory = spared_host_memory,
		.plan_fast = plan_fast,
		.evaluate_fast = evaluate_fast,
		.why_no_merging = why_no_merging,
		.merge = merge,
		.destroy = destroy,
	};
	struct sampled_counters *counters = g_new(struct sampled_counters, 1);

	*counters = (struct sampled_counters){
		.base.source.operations = &operations,
		.passes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		.places = g_array_new(false, false, sizeof(struct place)),
	};
	if (!sampled_source_open(&counters->base, usable, device, error)) {
		destroy(&counters->base.source);
		return NULL;
	}
	return &counters->base.source;
}

void sampled_counters_lead_with(struct counter_source *source, const char *name)
{
	((struct sampled_counters *)source)->leader = name;
}

const GPtrArray *sampled_counters_pass(const struct counter_source *source, unsigned pass)
{
	return names_of((const struct sampled_counters *)source, pass);
}

bool sampled_counters_append(const struct counter_source *source, GByteArray *data, unsigned pass,
			     const double *values, size_t count)
{
	const struct sampled_counters *counters = (const struct sampled_counters *)source;
	size_t columns = names_of(counters, pass)->len;

	if (count % columns)
		return false;
	append_block(counters, data, (struct block){ pass, count / columns }, values);
	return true;
}
