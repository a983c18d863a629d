#include "agent/cuda/program/cubin.h"

#include <criterion/criterion.h>
#include <glib.h>

#include "agent/cuda/program/polling.h"

static char *bytes;
static gsize size;

static void set_up(void)
{
	cr_assert(g_file_get_contents(KERNELS_CUBIN, &bytes, &size, NULL));
}

static void tear_down(void)
{
	g_free(bytes);
}

TestSuite(cubin, .init = set_up, .fini = tear_down);

static int traits_of(const struct cubin *cubin, const char *name)
{
	for (size_t i = 0; i < cubin->kernels.count; i++)
		if (cubin->kernels.items[i].name_hash == cubin_hash_name(name))
			return (int)cubin->kernels.items[i].traits;
	return -1;
}

Test(cubin, tells_kernels_of_one_module_apart)
{
	struct cubin cubin;
	bool has_counter = false;

	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(traits_of(&cubin, "increment"), 0);
	cr_assert_eq(traits_of(&cubin, "shout"), CUBIN_CALLS_PRINTF);
	cr_assert_eq(traits_of(&cubin, "use_heap"), CUBIN_CALLS_MALLOC);
	cr_assert_eq(traits_of(&cubin, "vprintf"), -1);
	for (size_t i = 0; i < cubin.globals.count; i++)
		has_counter |= g_str_equal(cubin.globals.items[i], "counter");
	cr_assert(has_counter);
	cubin_finish(&cubin);
}

static void assert_shape(const struct cubin *cubin, const char *name, const uint32_t expected[6])
{
	const struct cubin_shape *shape = cubin->shapes.items;

	while (shape->name_hash != cubin_hash_name(name))
		cr_assert_lt(++shape, cubin->shapes.items + cubin->shapes.count, "%s", name);
	cr_assert_arr_eq(shape->block, expected, sizeof(shape->block));
	cr_assert_arr_eq(shape->cluster, expected + 3, sizeof(shape->cluster));
}

Test(cubin, reads_the_shapes_and_the_bulk_copies_of_newer_kernels)
{
	struct cubin cubin;

	g_free(bytes);
	cr_assert(g_file_get_contents(NEWER_CUBIN, &bytes, &size, NULL));
	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(traits_of(&cubin, "bulk_copy"), CUBIN_LOOPS);
	cr_assert_eq(cubin.shapes.count, 2);
	assert_shape(&cubin, "increment", (uint32_t[]){ 256, 1, 1, 2, 1, 1 });
	assert_shape(&cubin, "fixed_block", (uint32_t[]){ 32, 4, 2, 1, 1, 1 });
	cubin_finish(&cubin);
}

Test(cubin, finds_the_kernels_that_poll_on_each_architecture)
{
	const unsigned architectures[] = { 75, 80, 90, 120 };
	const char *const polling[] = { "on_volatile",  "on_acquire",  "on_generic",
					"on_fence",     "on_addition", "on_float",
					"on_lock",      "in_function", "through_pointer",
					"in_long_loop", "on_surface" };
	const char *const looping[] = { "plain_loop", "unused_atomics", "before_loop",
					"in_shared",  "on_clock",       "on_uncached" };
	const int polls = CUBIN_POLLS | CUBIN_LOOPS;

	for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++) {
		g_autofree char *path =
			g_strdup_printf(WORKLOADS_FOLDER "/polling-%u.cubin", architectures[i]);
		struct cubin cubin;

		g_free(bytes);
		cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
		cr_assert(cubin_parse(&cubin, bytes, size));
		for (size_t j = 0; j < G_N_ELEMENTS(polling); j++)
			cr_expect_eq(traits_of(&cubin, polling[j]), polls, "%s in %s", polling[j],
				     path);
		for (size_t j = 0; j < G_N_ELEMENTS(looping); j++)
			cr_expect_eq(traits_of(&cubin, looping[j]), CUBIN_LOOPS, "%s in %s",
				     looping[j], path);
		cr_expect_eq(traits_of(&cubin, "last_block"), 0, "%s", path);
		if (architectures[i] >= 80)
			cr_expect_eq(traits_of(&cubin, "on_copy"), CUBIN_LOOPS);
		if (architectures[i] >= 100)
			cr_expect_eq(traits_of(&cubin, "on_wide"), polls);
		if (architectures[i] >= 90)
			cr_expect_eq(traits_of(&cubin, "on_multicast"), polls);
		cubin_finish(&cubin);
	}
}

Test(cubin, blames_a_kernel_for_those_that_it_may_launch)
{
	struct cubin cubin;

	g_free(bytes);
	cr_assert(g_file_get_contents(WORKLOADS_FOLDER "/nested.cubin", &bytes, &size, NULL));
	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(traits_of(&cubin, "parent"), CUBIN_CALLS_DRIVER | CUBIN_POLLS);
	cubin_finish(&cubin);
}

Test(cubin, suspects_any_code_of_an_unknown_architecture)
{
	struct polling known = polling_scan((struct machine_code){ "", 0, 90 }, true);
	struct polling unknown = polling_scan((struct machine_code){ "", 0, 130 }, true);

	cr_assert(!known.is_possible && !known.has_loop);
	cr_assert(unknown.is_possible && unknown.has_loop);
}

Test(cubin, knows_libraries_by_their_own_kernels_only)
{
	cr_assert(polling_stays_within_launch("nvjet_sm90_tst_256x8_64x6_2x1_v_bz_TNT"));
	cr_assert(polling_stays_within_launch("_ZN7cutlass7Kernel2I43cutlass_80_simt_sgemm"));
	cr_assert(polling_stays_within_launch("_ZN17cutlass__5x_cudnn6KernelINS_4conv"));
	cr_assert(polling_stays_within_launch("_Z18sgemm_largek_lds64ILb0E"));
	cr_assert(polling_stays_within_launch("_ZN3cub16DeviceScanKernelIlEEv"));
	cr_assert_not(polling_stays_within_launch("_ZN3cub6detail8for_each13static_kernelI4spinE"));
	cr_assert_not(polling_stays_within_launch("_Z7consumePVi17cublasOperation_t"));
	cr_assert_not(polling_stays_within_launch("_Z7consumePN3cub12KeyValuePairIifEE"));
	cr_assert_not(polling_stays_within_launch("_ZN7cutlass13device_kernelINS_4gemm6kernel"));
}

Test(cubin, without_a_call_graph_suspects_every_kernel)
{
	struct cubin cubin;
	char *name = memmem(bytes, size, ".nv.callgraph", sizeof(".nv.callgraph"));

	name[1] = 'x';
	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(traits_of(&cubin, "increment"), CUBIN_CALLS_PRINTF | CUBIN_CALLS_MALLOC);
	cubin_finish(&cubin);
}

Test(cubin, stays_inside_a_damaged_file)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int round = 0; round < 3000; round++) {
		int kept = round % 2 ? (int)size : g_rand_int_range(random, 1, (int)size);
		g_autofree char *damaged = g_memdup2(bytes, kept);
		struct cubin cubin;

		for (int edit = 0; edit < 50; edit++)
			damaged[g_rand_int_range(random, 0, kept)] = (char)g_rand_int(random);
		cr_assert(cubin_parse(&cubin, damaged, kept) || !cubin.kernels.count);
		cubin_finish(&cubin);
	}
}
