/* The shipped definitions against CUPTI's real catalogues, and counter data recorded on an H100. */
#include <criterion/criterion.h>
#include <math.h>
#include <zlib.h>

#include "client/sections/selection.h"
#include "daemon/passes/merge.h"

#define IMAGE_MAX_BYTES (4 << 20)

extern const struct backend cuda_backend;

static struct section_library library;
static Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
static struct device *device;

static void set_up(void)
{
	cr_assert(section_library_load(&library, &(struct options){ 0 }, NULL));
	request.n_definitions = library.definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library.definitions.list->pdata;
}

static void tear_down(void)
{
	g_clear_pointer(&device, device_destroy);
	section_library_finish(&library);
}

TestSuite(cupti_metrics, .init = set_up, .fini = tear_down);

static void open_device(const char *chip, char **metrics, size_t count)
{
	const struct usable_backend usable = { &cuda_backend, .setup.tools_library = REAL_CUPTI };
	Acu__DeviceReport report = ACU__DEVICE_REPORT__INIT;

	g_clear_pointer(&device, device_destroy);
	report.chip = (char *)chip;
	request.metrics = metrics;
	request.n_metrics = count;
	device = device_create(&(struct route_question){ .usable = &usable, .report = &report },
			       (struct device_place){ .link_count = -1 }, &request);
	request.metrics = NULL;
}

/* The counter data is for the metrics of tests/bench/core.metrics. g_free() its bytes. */
static struct counter_data open_recording(const char *name, bool has_all_passes)
{
	g_autofree char *path = g_build_filename(TESTS_FOLDER, "data", name, NULL);
	uint8_t *image = g_malloc(IMAGE_MAX_BYTES);
	g_autofree char *list = NULL;
	gzFile file = gzopen(path, "r");
	const struct counter_data data = { image, gzread(file, image, IMAGE_MAX_BYTES),
					   has_all_passes };

	gzclose(file);
	cr_assert(g_file_get_contents(TESTS_FOLDER "/bench/core.metrics", &list, NULL, NULL));
	g_auto(GStrv) names = g_strsplit(g_strstrip(list), "\n", -1);
	open_device("GH100", names, g_strv_length(names));
	cr_assert_eq(device->plan.passes, 10);
	return data;
}

/* Of its second launch. */
static void evaluate_recording(const char *name, bool has_all_passes, double *values)
{
	const struct counter_data data = open_recording(name, has_all_passes);

	cr_assert(device->counters->operations->evaluate(device->counters, &data, 1, values));
	g_free((void *)data.bytes);
}

/* Places in core.metrics. */
enum {
	DURATION,
	BYTES_READ,
	INSTRUCTIONS = 3,
	MEMORY_THROUGHPUT = 9,
	HIT_RATE = 17,
	CORE_COUNT = 30
};

/* The kernel adds 1 to 2^24 floats in 17 instructions. */
Test(cupti_metrics, a_whole_recording_has_every_value)
{
	double values[CORE_COUNT];

	evaluate_recording("whole.counters.gz", true, values);
	cr_assert_eq(values[INSTRUCTIONS], 17 << 19);
	cr_assert_float_eq(values[BYTES_READ], 4 << 24, 1 << 18);
	for (size_t i = 0; i < CORE_COUNT; i++)
		cr_assert(isfinite(values[i]));
}

Test(cupti_metrics, a_first_pass_has_no_throughput_made_of_some_parts)
{
	double values[CORE_COUNT];

	evaluate_recording("first_pass.counters.gz", false, values);
	cr_assert_eq(values[INSTRUCTIONS], 17 << 19);
	cr_assert_gt(values[DURATION], 0);
	cr_assert(isnan(values[HIT_RATE]) && isnan(values[MEMORY_THROUGHPUT]));
}

/* The whole recording stands in for each pass, so every counter comes in ten times. */
Test(cupti_metrics, merged_passes_give_the_values_of_their_launch)
{
	struct collected pass = { open_recording("whole.counters.gz", true), .place = 1,
				  .passes = 1 };
	g_autofree double *expected = counters_evaluate(device, &pass.data, pass.place);
	struct spill *spill = spill_create(SPILL_MAX_BYTES);
	struct merge merge;

	cr_assert_eq(device_runs_needed(device), 10);
	merge_init(&merge, device, spill);
	for (; pass.first_pass < device->plan.passes; pass.first_pass++) {
		cr_assert(merge_add(&merge, &pass), "%s", merge.why_stuck);
		cr_assert_not(merge_add(&merge, &pass));
		cr_assert_eq(isnan(merge_values(&merge)[MEMORY_THROUGHPUT]) != 0,
			     !merge_is_complete(&merge));
	}
	for (size_t i = 0; i < CORE_COUNT; i++)
		cr_expect_float_eq(merge_values(&merge)[i], expected[i], 1e-9 * expected[i], "%zu",
				   i);
	merge_finish(&merge);
	spill_destroy(spill);
	g_free((void *)pass.data.bytes);
}

Test(cupti_metrics, a_merge_with_no_room_keeps_the_values_of_its_first_pass)
{
	struct collected pass = { open_recording("first_pass.counters.gz", false), .place = 1,
				  .passes = 1 };
	struct spill *spill = spill_create(1);
	struct merge merge;

	merge_init(&merge, device, spill);
	cr_assert(merge_add(&merge, &pass));
	pass.first_pass++;
	cr_assert_not(merge_add(&merge, &pass));
	cr_assert_not_null(strstr(merge.why_stuck, "limit"));
	cr_assert_eq(merge_values(&merge)[INSTRUCTIONS], 17 << 19);
	cr_assert(isnan(merge_values(&merge)[HIT_RATE]));
	merge_finish(&merge);
	spill_destroy(spill);
	g_free((void *)pass.data.bytes);
}

Test(cupti_metrics, wrong_names_get_the_nearest_and_spoil_nothing)
{
	char *names[] = { "dram__byte_read.sum", "cu__cycles_activ.avg", "dram__bytes",
			  "dram__bytes.sum" };
	const char *const nearest[] = { "dram__bytes_read.sum", "cu__cycles_active.avg",
					"dram__bytes." };

	open_device("GH100", names, G_N_ELEMENTS(names));
	cr_assert_eq(device->plan.passes, 1);
	cr_assert_eq(device->unavailable->len, G_N_ELEMENTS(nearest));
	for (size_t i = 0; i < G_N_ELEMENTS(nearest); i++) {
		const struct metric *metric = device->unavailable->pdata[i];

		cr_assert(metric->is_mistake && strstr(metric->why_unavailable, nearest[i]), "%s",
			  metric->why_unavailable);
	}
}

Test(cupti_metrics, an_unknown_chip_falls_back_to_timing)
{
	open_device("XY999", (char *[]){ "ppu__time_duration.sum", "dram__bytes.sum" }, 2);
	cr_assert_eq(device->plan.passes, 0);
	cr_assert_not_null(strstr(device->why_no_counters, "chip 'XY999'"));
	cr_assert_eq(device->unavailable->len, 1);
}

/* H100s lack only what no expression is given for. Other chips may lack what says why. */
static bool may_be_lacking(const char *chip, const struct metric *metric)
{
	g_autofree char *stem = g_strndup(metric->name, strcspn(metric->name, "."));
	const Acu__MetricDefinition *definition =
		g_hash_table_lookup(library.definitions.by_name, metric->name);

	if (metric->needs_device || metric->is_withdrawn || g_str_has_prefix(metric->name, "cpu__"))
		return true;
	if (!definition)
		definition = g_hash_table_lookup(library.definitions.by_name, stem);
	return definition && *definition->lacking &&
	       (!definition->n_expression || !g_str_equal(chip, "GH100"));
}

Test(cupti_metrics, every_listed_name_resolves_on_every_chip)
{
	static const char *const chips[] = { "GH100", "GA100", "AD102", "GB100" };
	g_autoptr(GPtrArray) names = section_library_names(&library);

	cr_assert_gt(names->len, 200);
	for (size_t chip = 0; chip < G_N_ELEMENTS(chips); chip++) {
		open_device(chips[chip], (char **)names->pdata, names->len);
		cr_assert_gt(device->plan.passes, 0, "%s", device->why_no_counters);
		for (guint i = 0; i < device->unavailable->len; i++) {
			const struct metric *metric = device->unavailable->pdata[i];

			cr_expect(may_be_lacking(chips[chip], metric), "%s on %s: %s", metric->name,
				  chips[chip], metric->why_unavailable);
		}
	}
}

Test(cupti_metrics, counters_that_do_not_mix_cost_only_the_smaller_group)
{
	open_device("GH100",
		    (char *[]){ "icnlrx__bytes.sum", "dram__bytes.sum", "cu__cycles_active.avg" },
		    3);
	cr_assert_eq(evaluator_counters(device->evaluator)->len, 2);
	cr_assert_not_null(strstr(((struct metric *)device->unavailable->pdata[0])->why_unavailable,
				  "by itself"));

	open_device("GH100",
		    (char *[]){ "icnlrx__bytes.sum", "dram__bytes.sum", "pcie__read_bytes.sum" },
		    3);
	cr_assert_eq(device->plan.passes, 1);
	cr_assert_str_eq(((struct metric *)device->unavailable->pdata[0])->name, "dram__bytes.sum");
}
