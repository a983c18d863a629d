#include "agent/cuda/program/cubin.h"

#include <criterion/criterion.h>
#include <glib.h>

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

static int calls_of(const struct cubin *cubin, const char *name)
{
	for (size_t i = 0; i < cubin->kernels.count; i++)
		if (cubin->kernels.items[i].name_hash == cubin_hash_name(name))
			return (int)cubin->kernels.items[i].calls;
	return -1;
}

Test(cubin, tells_kernels_of_one_module_apart)
{
	struct cubin cubin;
	bool has_counter = false;

	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(calls_of(&cubin, "increment"), 0);
	cr_assert_eq(calls_of(&cubin, "shout"), CUBIN_CALLS_PRINTF);
	cr_assert_eq(calls_of(&cubin, "use_heap"), CUBIN_CALLS_MALLOC);
	cr_assert_eq(calls_of(&cubin, "vprintf"), -1);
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
	cr_assert_eq(calls_of(&cubin, "bulk_copy"), 0);
	cr_assert_eq(cubin.shapes.count, 2);
	assert_shape(&cubin, "increment", (uint32_t[]){ 256, 1, 1, 2, 1, 1 });
	assert_shape(&cubin, "fixed_block", (uint32_t[]){ 32, 4, 2, 1, 1, 1 });
	cubin_finish(&cubin);
}

Test(cubin, without_a_call_graph_suspects_every_kernel)
{
	struct cubin cubin;
	char *name = memmem(bytes, size, ".nv.callgraph", sizeof(".nv.callgraph"));

	name[1] = 'x';
	cr_assert(cubin_parse(&cubin, bytes, size));
	cr_assert_eq(calls_of(&cubin, "increment"), CUBIN_CALLS_PRINTF | CUBIN_CALLS_MALLOC);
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
