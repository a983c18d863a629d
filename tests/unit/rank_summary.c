#include "client/analysis/profile/rank_summary.h"

#include <criterion/criterion.h>

#define SMALL_LIMIT_BYTES (1UL << 20)

static void expect_text(char *text, const char *expected)
{
	cr_expect_str_eq(text, expected);
	g_free(text);
}

Test(by_rank, lists_of_ranks_are_written_as_runs)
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
static void add_report(struct rank_summary *by_rank, uint32_t number, unsigned shape_count)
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
		rank_summary_add(by_rank, &view, groups);
	g_ptr_array_add(processes, &process);
	rank_summary_end_report(by_rank, processes);
}

Test(by_rank, many_ranks_fit_where_many_shapes_do_not)
{
	g_autoptr(GError) error = NULL;
	struct rank_summary by_rank;

	rank_summary_init(&by_rank, SMALL_LIMIT_BYTES);
	for (uint32_t rank = 0; rank < 10000; rank++)
		add_report(&by_rank, rank, 2);
	cr_assert(rank_summary_conclude(&by_rank, NULL));
	cr_assert_eq(by_rank.summary.entries->len, 2);
	cr_assert_eq(((struct summary_entry *)by_rank.summary.entries->pdata[1])->ranks->len,
		     10000);
	rank_summary_finish(&by_rank);

	rank_summary_init(&by_rank, SMALL_LIMIT_BYTES);
	add_report(&by_rank, 0, 20000);
	cr_assert_not(rank_summary_conclude(&by_rank, &error));
	cr_assert(strstr(error->message, "more than 1 MiB"));
	cr_assert_eq(by_rank.summary.entries->len, 0);
	rank_summary_finish(&by_rank);
}
