/* What acu ships, against the real catalogue of each chip. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>

#include "client/sections/selection.h"
#include "daemon/backends/cupti/sample_plan.h"
#include "daemon/user/devices/device.h"
#include "tests/unit/real_cupti.h"

#define TENSOR_PREFIX "sm__ops_path_tensor_src_"

extern const struct backend cuda_backend;

struct chip {
	char name[8];
	/* Of CUPTI. */
	int first_release;
};

static struct section_library library;
static Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
static struct backend_setup setup = { .backend = &cuda_backend };
static struct device *device;

static void set_up(void)
{
	setup.tools_library = real_cupti();
	cr_assert(section_library_load(&library, &(struct options){ 0 }, NULL));
	request.n_definitions = library.definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library.definitions.list->pdata;
}

static void tear_down(void)
{
	g_clear_pointer(&device, device_destroy);
	section_library_finish(&library);
}

TestSuite(chips, .init = set_up, .fini = tear_down);

static int cupti_release(void)
{
	struct cupti_host host = { 0 };

	cr_assert(cupti_host_open(&host, setup.tools_library, "GH100",
				  CUPTI_PROFILER_TYPE_RANGE_PROFILER, NULL));
	cupti_host_close(&host);
	return host.release;
}

static void open_device(const char *chip, char **metrics, size_t count)
{
	Acu__DeviceReport report = ACU__DEVICE_REPORT__INIT;

	g_clear_pointer(&device, device_destroy);
	report.chip = (char *)chip;
	request.metrics = metrics;
	request.n_metrics = count;
	device = device_create(&(struct route_question){ .usable = &setup, .report = &report },
			       (struct device_place){ .link_count = -1 }, &request);
	request.metrics = NULL;
}

/* H100s lack only what no expression is given for, and types of tensors. Others say why. */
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
	       (!definition->n_expression || !g_str_equal(chip, "GH100") ||
		strstr(stem, "_tensor_fp4") || strstr(stem, "_tensor_int4"));
}

/* The metrics of all sets together, so each set plans too. */
static void check_sections(const char *chip)
{
	g_autoptr(GPtrArray) names = section_library_names(&library);

	cr_assert_gt(names->len, 200);
	open_device(chip, (char **)names->pdata, names->len);
	cr_assert_gt(device->plan.passes, 1, "%s: %s", chip, device->why_no_counters);
	for (guint i = 0; i < device->unavailable->len; i++) {
		const struct metric *metric = device->unavailable->pdata[i];

		cr_expect(may_be_lacking(chip, metric), "%s on %s: %s", metric->name, chip,
			  metric->why_unavailable);
	}
	cr_expect_str_eq(device->plan.names[0],
			 g_str_has_prefix(chip, "GB")
				 ? "syslts__t_sectors_srcunit_tex_aperture_sysmem.sum"
				 : "lts__t_sectors_srcunit_tex_aperture_sysmem.sum");
}

static void check_tensor_types(const char *chip)
{
	const struct metric *total = resolver_find(device->resolver, "roofline__tensor_ops");
	g_autoptr(GPtrArray) metrics = g_ptr_array_new(), stems = g_ptr_array_new();
	unsigned types = 0;

	cr_assert_eq(total->kind, METRIC_COMPUTED, "%s", chip);
	g_ptr_array_add(metrics, (void *)total);

	struct evaluator *evaluator = evaluator_create(metrics, &device->limits, NULL);
	GPtrArray *counted = (GPtrArray *)evaluator_counters(evaluator);
	device->counters->operations->list_stems(device->counters, stems);
	for (guint i = 0; i < stems->len; i++) {
		g_autofree char *name = g_strconcat(stems->pdata[i], ".sum", NULL);

		/* These two count the same operations again. */
		if (!g_str_has_prefix(name, TENSOR_PREFIX) || strstr(name, "_sparsity") ||
		    strstr(name, "_realtime"))
			continue;
		types++;
		cr_expect(g_ptr_array_find_with_equal_func(counted, name, g_str_equal, NULL),
			  "%s on %s", name, chip);
	}
	cr_expect_eq(counted->len, types, "%s", chip);
	evaluator_destroy(evaluator);
}

static void check_counter_set(struct sampling_catalogue *catalogue, const char *list)
{
	g_autofree char *bare = g_strdelimit(g_strdup(list), "\",\n", ' ');
	g_auto(GStrv) names = g_regex_split_simple(" +", g_strstrip(bare), 0, 0);
	g_autoptr(GError) error = NULL;

	if (sample_plan_totals(catalogue, (const char **)names, g_strv_length(names), &error))
		return;
	cr_expect(catalogue->host.release < 12090 && strstr(list, "dram__") &&
			  strstr(error->message, "12.9 added"),
		  "%s", error->message);
}

static void check_monitoring(const char *chip)
{
	struct sampling_catalogue *catalogue = sample_catalogue_open(&setup, chip, NULL);
	g_autoptr(GRegex) set = g_regex_new("\\[(\"[^]]*)\\]", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *text = NULL;
	unsigned count = 0;

	cr_assert(g_file_get_contents(TESTS_FOLDER "/../systemd/acud.conf", &text, NULL, NULL));
	for (g_regex_match(set, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL), count++) {
		g_autofree char *list = g_match_info_fetch(match, 1);

		check_counter_set(catalogue, list);
	}
	cr_expect_eq(count, 5);

	const char *guard = sample_host_access_counter(catalogue);
	cr_expect(guard ? !strstr(guard, "syslts") == !g_str_has_prefix(chip, "GB")
			: catalogue->host.release < 12090,
		  "%s", chip);
	sample_catalogue_close(catalogue);
}

ParameterizedTestParameters(chips, every_shipped_name_and_guard_is_there)
{
	static struct chip chips[] = { { "GA100", 12060 }, { "GA102", 12060 }, { "AD102", 12060 },
				       { "GH100", 12060 }, { "GB100", 12080 }, { "GB110", 13000 },
				       { "GB202", 12080 } };

	return cr_make_param_array(struct chip, chips, G_N_ELEMENTS(chips));
}

ParameterizedTest(struct chip *chip, chips, every_shipped_name_and_guard_is_there)
{
	if (cupti_release() < chip->first_release) {
		open_device(chip->name, (char *[]){ "dram__bytes.sum" }, 1);
		cr_assert_not_null(strstr(device->why_no_counters, "does not know chip"));
		return;
	}
	check_sections(chip->name);
	check_tensor_types(chip->name);
	check_monitoring(chip->name);
}

Test(chips, units_are_the_same_in_every_release)
{
	static const char *const units[][2] = {
		{ "sm__inst_executed.sum", "inst" },
		{ "sm__inst_executed.sum.per_second", "inst/second" },
		{ "sm__inst_executed.sum.per_cycle_active", "inst/cycle" },
		{ "sm__inst_executed.sum.peak_sustained", "inst/cycle" },
		{ "sm__inst_executed.avg.pct_of_peak_sustained_active", "%" },
		{ "sm__warps_active.avg.per_cycle_active", "warp" },
		{ "sm__cycles_active.avg.per_cycle_elapsed", "" },
		{ "sm__cycles_elapsed.avg.per_second", "cycle/second" },
		{ "l1tex__t_sector_hit_rate.pct", "%" },
		{ "l1tex__t_sector_hit_rate.ratio", "" },
	};

	open_device("GH100", NULL, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		cr_expect_str_eq(resolver_find(device->resolver, units[i][0])->unit, units[i][1],
				 "%s", units[i][0]);
}

/* The definitions were not written for Turing, which does have tensor cells. */
Test(chips, the_hardware_of_an_unfamiliar_chip_is_not_blamed)
{
	open_device("TU102", (char *[]){ "cu__ops_pipe_tensor_bf16.sum", "dram__bytes.sum" }, 2);
	cr_assert_eq(device->plan.passes, 1);
	cr_assert_eq(device->unavailable->len, 1);

	const char *why = ((struct metric *)device->unavailable->pdata[0])->why_unavailable;
	cr_assert(g_pattern_match_simple("CUPTI 1?.? lists no such counter for TU102", why), "%s",
		  why);
}
