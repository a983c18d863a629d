#include "daemon/user/queries/queries.h"

#include "daemon/user/metrics/suggestion.h"
#include "daemon/user/queries/chip.h"
#include "proto/message.h"
#include "proto/support/failure.h"

/* The device refers to `request`. */
static struct device *model_device(const struct chip *chip, const Acu__CatalogueQuery *query,
				   Acu__SessionRequest *request)
{
	request->n_definitions = query->n_definitions;
	request->definitions = query->definitions;
	return chip_model_device(chip, request,
				 query->is_device_wide
					 ? ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE
					 : ACU__SETTINGS__COUNTER_ACCESS__ACCESS_CONTEXT);
}

static uint32_t count_passes(const struct chip *chip, const Acu__CatalogueQuery *query,
			     const Acu__MetricList *list)
{
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;

	request.n_optional_metrics = list->n_names;
	request.optional_metrics = list->names;

	struct device *device = model_device(chip, query, &request);
	/* Without any counters, one pass gives all that there is. */
	uint32_t passes = device->counters || device->backend->why_no_catalogue
				  ? MAX(device->plan.passes, 1)
				  : 0;
	device_destroy(device);
	return passes;
}

static void add_column(GPtrArray *columns, const struct device *device, const char *stem,
		       const char *suffix)
{
	g_autofree char *name = g_strconcat(stem, suffix, NULL);
	struct metric metric = *resolver_find(device->resolver, name);

	/* These depend on the single device, not on its chip. */
	if (metric.kind == METRIC_UNAVAILABLE && metric.needs_device)
		metric.why_unavailable = NULL;
	g_ptr_array_add(columns, metric_to_column(&metric));
}

static void add_name(GPtrArray *columns, const struct device *device, const char *name)
{
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();

	if (device->counters && !strchr(name, '.'))
		device->counters->operations->list_suffixes(device->counters, name, suffixes);
	for (guint i = 0; i < suffixes->len; i++)
		add_column(columns, device, name, suffixes->pdata[i]);
	if (!suffixes->len)
		add_column(columns, device, name, "");
}

static void add_native(GPtrArray *columns, const struct device *device)
{
	g_autoptr(GPtrArray) stems = g_ptr_array_new();

	for (size_t i = 0; i < LAUNCH_METRIC_COUNT; i++)
		add_column(columns, device, launch_metrics[i].name, "");
	if (device->counters)
		device->counters->operations->list_stems(device->counters, stems);
	for (guint i = 0; i < stems->len; i++) {
		const char *suffix = suggestion_usual_suffix(device->counters, stems->pdata[i]);

		if (suffix)
			add_column(columns, device, stems->pdata[i], suffix);
	}
}

static Acu__Catalogue *describe(const struct chip *chip, const Acu__CatalogueQuery *query,
				const struct device *device)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) passes = g_array_new(false, false, sizeof(uint32_t));
	Acu__Catalogue catalogue = ACU__CATALOGUE__INIT;

	for (size_t i = 0; i < query->n_names; i++)
		add_name(columns, device, query->names[i]);
	if (query->with_native)
		add_native(columns, device);
	for (size_t i = 0; i < query->n_lists; i++)
		g_array_append_vals(passes,
				    &(uint32_t){ count_passes(chip, query, query->lists[i]) }, 1);
	catalogue.chip = (char *)chip->name;
	catalogue.n_columns = columns->len;
	catalogue.columns = (Acu__Column **)columns->pdata;
	catalogue.n_passes = passes->len;
	catalogue.passes = (uint32_t *)passes->data;
	return message_copy(&catalogue.base);
}

Acu__Catalogue *catalogue_answer(const Acu__CatalogueQuery *query, GError **error)
{
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
	struct chip chip;
	Acu__Catalogue *catalogue = NULL;

	if (!chip_find(&chip, query->chip, error))
		return NULL;

	struct device *device = model_device(&chip, query, &request);
	if (device->counters || device->backend->why_no_catalogue)
		catalogue = describe(&chip, query, device);
	else
		failure_set(error, "%s.", device->why_no_counters);
	device_destroy(device);
	return catalogue;
}
