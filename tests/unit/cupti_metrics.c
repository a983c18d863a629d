/* The shipped definitions against CUPTI's real catalogues, and counter data recorded on an H100. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <math.h>
#include <zlib.h>

#include "client/sections/selection.h"
#include "daemon/backends/cupti/nvperf.h"
#include "daemon/user/passes/merge.h"
#include "tests/unit/real_cupti.h"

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
	const struct backend_setup usable = { &cuda_backend, .tools_library = real_cupti() };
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

/* The values of its second launch, for g_free(). */
static double *evaluate_recording(const char *name, bool has_all_passes)
{
	const struct counter_data data = open_recording(name, has_all_passes);
	double *values = counters_evaluate(device, &data, 1);

	cr_assert_not_null(values);
	g_free((void *)data.bytes);
	return values;
}

/* Places among the counters of core.metrics. */
enum {
	DURATION,
	BYTES_READ,
	INSTRUCTIONS = 3,
	MEMORY_THROUGHPUT = 9,
	HIT_RATE = 17
};

static size_t counter_count(void)
{
	return evaluator_counters(device->evaluator)->len;
}

/* The kernel adds 1 to 2^24 floats in 17 instructions. */
Test(cupti_metrics, a_whole_recording_has_every_value)
{
	g_autofree double *values = evaluate_recording("whole.counters.gz", true);

	cr_assert_eq(values[INSTRUCTIONS], 17 << 19);
	cr_assert_float_eq(values[BYTES_READ], 4 << 24, 1 << 18);
	for (size_t i = 0; i < counter_count(); i++)
		cr_assert(isfinite(values[i]));
}

Test(cupti_metrics, a_first_pass_has_no_throughput_made_of_some_parts)
{
	g_autofree double *values = evaluate_recording("first_pass.counters.gz", false);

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
	for (size_t i = 0; i < counter_count(); i++)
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

Test(cupti_metrics, counters_that_do_not_mix_cost_only_the_smaller_group)
{
	open_device("GH100",
		    (char *[]){ "icnlrx__bytes.sum", "dram__bytes.sum", "cu__cycles_active.avg" },
		    3);
	if (strstr(device->counters->why_unlisted, "12.6"))
		cr_skip_test("this CUPTI mixes them");
	cr_assert_eq(evaluator_counters(device->evaluator)->len, 2);
	cr_assert_not_null(strstr(((struct metric *)device->unavailable->pdata[0])->why_unavailable,
				  "by itself"));

	open_device("GH100",
		    (char *[]){ "icnlrx__bytes.sum", "dram__bytes.sum", "pcie__read_bytes.sum" },
		    3);
	cr_assert_eq(device->plan.passes, 1);
	cr_assert_str_eq(((struct metric *)device->unavailable->pdata[0])->name, "dram__bytes.sum");
}

struct outcome {
	double value;
	const char *reason;
};

struct reading {
	/* The start of some counters' names. The empty one ends a list, and fits all others. */
	const char *counter;
	double value;
};

static struct outcome evaluate_readings(char *metric, const struct reading *readings)
{
	open_device("GH100", &metric, 1);

	const GPtrArray *names = evaluator_counters(device->evaluator);
	g_autofree double *counters = g_new(double, names->len);
	g_autofree double *values = g_new(double, device->available->len);
	g_autofree const char **reasons = g_new(const char *, device->available->len);
	const Acu__Launch launch = ACU__LAUNCH__INIT;

	cr_assert_eq(device->unavailable->len, 0, "%s", metric);
	for (guint i = 0; i < names->len; i++) {
		const struct reading *reading = readings;

		while (*reading->counter && !g_str_has_prefix(names->pdata[i], reading->counter))
			reading++;
		counters[i] = reading->value;
	}
	evaluator_run(device->evaluator,
		      &(struct measurement){ &launch, counters, .missing_reason = "" }, values,
		      reasons);
	return (struct outcome){ values[0], reasons[0] };
}

static struct outcome outcome_of(char *metric, const char *counter, double value)
{
	return evaluate_readings(metric, (struct reading[]){ { "sm__warps_active.avg.peak", 64 },
							     { counter, value },
							     { "", 1 } });
}

#define ACTIVE ".avg.pct_of_peak_sustained_active"
#define ELAPSED ".avg.pct_of_peak_sustained_elapsed"

Test(cupti_metrics, impossible_values_are_absent_under_any_name)
{
	static const struct {
		char *metric;
		const char *counter;
		double reading;
		const char *reason;
	} cases[] = {
		{ "l2__throughput" ELAPSED, "lts__throughput", 208,
		  "lts__throughput" ELAPSED " read 208, outside its possible range of 0 to 100" },
		{ "l1tex__throughput" ACTIVE, "l1tex__throughput", 208, "read 208," },
		{ "ksd__requests_hit_rate.pct", "idc__", 100.3, "read 100.3," },
		{ "lts__t_sector_hit_rate.pct", "lts__", -2, "read -2," },
		{ "lts__t_sector_hit_rate.ratio", "lts__", 1.1, "0 to 1" },
		{ "sm__warps_active.avg.per_cycle_active", "sm__", 70, "0 to 64" },
		{ "cu__warps_active.avg.per_cycle_active", "sm__", 70, "0 to 64" },
		{ "pu__issue_idle" ACTIVE, "smsp__", 101, "smsp__issue_active" },
		{ "ce__warps_inactive_cu_active_accumulated" ELAPSED, "sm__warps", 3, "read -2," },
		{ "pu__branch_share.pct", "smsp__inst_executed_op_branch", 2, "read 200," },
		{ "kvd__transaction_hit_rate.pct", "l1tex__", 0, "divides by zero" },
		{ "ppu__time_duration.sum", "gpu__time", 0, "no value" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct outcome got =
			outcome_of(cases[i].metric, cases[i].counter, cases[i].reading);

		cr_assert(isnan(got.value), "%s", cases[i].metric);
		cr_expect_not_null(strstr(got.reason, cases[i].reason), "%s", got.reason);
	}
}

Test(cupti_metrics, rounding_and_values_without_a_limit_are_kept)
{
	cr_expect_eq(outcome_of("ksd__requests_hit_rate.pct", "idc__", 100.004).value, 100);
	cr_expect_eq(outcome_of("ksd__requests_hit_rate.pct", "idc__", 99.5).value, 99.5);
	cr_expect_eq(outcome_of("sm__warps_active.avg.per_cycle_active", "sm__", 64).value, 64);
	cr_expect_eq(
		outcome_of("sm__warps_active.max.pct_of_peak_sustained_active", "sm__", 900).value,
		900);
	cr_expect_eq(
		outcome_of("smsp__average_warp_latency_per_inst_issued.pct", "smsp__", 900).value,
		900);
}

Test(cupti_metrics, a_true_recording_is_within_every_bound)
{
	g_autofree double *counters = evaluate_recording("whole.counters.gz", true);
	g_autofree double *values = g_new(double, device->available->len);
	g_autofree const char **reasons = g_new(const char *, device->available->len);
	const Acu__Launch launch = ACU__LAUNCH__INIT;

	evaluator_run(device->evaluator,
		      &(struct measurement){ &launch, counters, .missing_reason = "" }, values,
		      reasons);
	for (guint i = 0; i < device->available->len; i++)
		if (((struct metric *)device->available->pdata[i])->kind != METRIC_LAUNCH)
			cr_expect_null(reasons[i], "%s", reasons[i]);
}

/* An H100 counted this for one block, and NVIDIA's throughput made 208% of it. */
Test(cupti_metrics, idle_units_do_not_raise_the_l1_throughput)
{
	const struct reading readings[] = { { "l1tex__cycles_active", 444 },
					    { "l1tex__texin_sm2tex_req_cycles_active.sum", 924 },
					    { "l1tex__texin_sm2tex_req_cycles_active.max", 7 },
					    { "l1tex__m_l1tex2xbar_req_cycles_active.sum", 266 },
					    { "l1tex__m_l1tex2xbar_req_cycles_active.max", 4 },
					    { "l1tex__lsuin_requests", 1.8 },
					    { "", 0 } };

	cr_expect_eq(evaluate_readings("l1__throughput" ACTIVE, readings).value, 1.8);
}

Test(cupti_metrics, the_l2_hit_rate_is_of_hits_and_misses)
{
	const struct reading readings[] = { { "lts__t_sectors_lookup_hit", 300 },
					    { "lts__t_sectors_lookup_miss", 100 },
					    { "", 290 } };

	cr_expect_eq(evaluate_readings("l2__transaction_hit_rate.pct", readings).value, 75);
}

struct nvperf_raw_counters {
	struct nvperf_header header;
	const uint8_t *configuration;
	size_t configuration_bytes;
	size_t pass;
	const char **names;
	size_t count;
};

/* Bit n says that pass n of the device's plan has one of these raw counters, or adds its own. */
static uint64_t passes_with(GHashTable *raw_counters, bool adds)
{
	g_autofree char *folder = g_path_get_dirname(real_cupti());
	g_autofree char *path = g_build_filename(folder, NVPERF_LIBRARY, NULL);
	int (*list)(struct nvperf_raw_counters *) =
		dlsym(dlopen(path, RTLD_NOW), "NVPW_Config_GetRawCounters");
	uint64_t passes = 0;

	for (size_t pass = 0; pass < device->plan.passes; pass++) {
		const char *names[1024];
		NVPERF_PARAMETERS(nvperf_raw_counters, count, query, device->plan.configuration,
				  device->plan.configuration_bytes, pass, names,
				  G_N_ELEMENTS(names));

		cr_assert_eq(list(&query), 0);
		for (size_t i = 0; i < query.count; i++) {
			if (adds)
				g_hash_table_add(raw_counters, g_strdup(names[i]));
			passes |= (uint64_t)g_hash_table_contains(raw_counters, names[i]) << pass;
		}
	}
	return passes;
}

Test(cupti_metrics, the_parts_of_the_occupancy_share_a_pass_among_all_metrics)
{
	g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) names = section_library_names(&library);

	open_device("GH100", (char *[]){ "cu__warps_active" ACTIVE }, 1);
	cr_assert_eq(passes_with(parts, true), 1);
	open_device("GH100", (char **)names->pdata, names->len);
	cr_assert_gt(device->plan.passes, 16);
	cr_assert_eq(passes_with(parts, false), 1);
}
