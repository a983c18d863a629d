#include "client/analysis/profile/rank_summary.h"

#include <criterion/criterion.h>

#include "client/analysis/profile/rank_list.h"

#define SMALL_LIMIT_BYTES (1UL << 20)

static void expect_text(char *text, const char *expected)
{
	cr_expect_str_eq(text, expected);
	g_free(text);
}

Test(spread, lists_of_ranks_are_written_as_runs)
{
	static const uint32_t ranks[] = { 7, 0, 5, 2, 6, 2, UINT32_MAX };
	g_autoptr(GArray) list = rank_list_create();

	expect_text(rank_list_format(list), "");
	expect_text(rank_list_format_gaps(list, UINT32_MAX), "0-4294967294");
	g_array_append_vals(list, ranks, G_N_ELEMENTS(ranks));
	rank_list_sort(list);
	expect_text(rank_list_format(list), "0,2,5-7,4294967295");
	expect_text(rank_list_format_repeated(list), "2");
	expect_text(rank_list_format_gaps(list, 10), "1,3-4,8-9");
	expect_text(rank_list_format_gaps(list, 0), "");
}

/* One rank, in a report of its own, with one launch of each shape. */
static void add_report(struct spread *spread, uint32_t number, unsigned shape_count)
{
	Acu__Rank rank = { .number = number };
	Acu__Process process = { .rank = &rank };
	Acu__Function function = ACU__FUNCTION__INIT;
	Acu__Kernel kernel = ACU__KERNEL__INIT;
	struct kernel_view view = { .kernel = &kernel, .process = &process, .function = &function };
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct page_group));
	g_autoptr(GPtrArray) processes = g_ptr_array_new();
	uint64_t grid[] = { 1, 1, 1 };

	kernel.grid = grid;
	kernel.n_grid = G_N_ELEMENTS(grid);
	for (; *grid <= shape_count; ++*grid)
		spread_add(spread, &view, groups);
	g_ptr_array_add(processes, &process);
	spread_end_report(spread, processes);
}

Test(spread, many_ranks_fit_where_many_shapes_do_not)
{
	g_autoptr(GError) error = NULL;
	struct spread spread;

	spread_init(&spread, SMALL_LIMIT_BYTES);
	for (uint32_t rank = 0; rank < 10000; rank++)
		add_report(&spread, rank, 2);
	cr_assert(spread_conclude(&spread, NULL));
	cr_assert_eq(spread.summary.entries->len, 2);
	cr_assert_eq(((struct summary_entry *)spread.summary.entries->pdata[1])->ranks->len, 10000);
	spread_finish(&spread);

	spread_init(&spread, SMALL_LIMIT_BYTES);
	add_report(&spread, 0, 20000);
	cr_assert_not(spread_conclude(&spread, &error));
	cr_assert(strstr(error->message, "more than 1 MiB"));
	cr_assert_eq(spread.summary.entries->len, 0);
	spread_finish(&spread);
}
