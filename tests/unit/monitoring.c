#include <criterion/criterion.h>
#include <math.h>

#include "daemon/exporter/exposition.h"
#include "daemon/root/totals/dispatch_table.h"
#include "daemon/root/totals/totals.h"

static bool add(struct dispatch_table *table, uid_t user, const char *name, uint64_t count)
{
	Acu__KernelTotal kernel = ACU__KERNEL_TOTAL__INIT;
	Acu__Dispatches news = ACU__DISPATCHES__INIT;

	kernel.name = (char *)name;
	kernel.dispatches = count;
	news.n_kernels = 1;
	news.kernels = (Acu__KernelTotal *[]){ &kernel };
	return dispatch_table_add(table, user, NULL, &news);
}

static void expect_and_destroy(struct dispatch_table *table, const char *expected)
{
	const Acu__Dispatches totals = dispatch_table_totals(table);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < totals.n_kernels; i++)
		g_string_append_printf(text, "%s=%" G_GUINT64_FORMAT " ", totals.kernels[i]->name,
				       totals.kernels[i]->dispatches);
	cr_assert_str_eq(text->str, expected);
	dispatch_table_destroy(table);
}

Test(dispatch_table, caps_series_for_each_user_and_in_all_and_loses_no_count)
{
	struct dispatch_table *table =
		dispatch_table_create((struct dispatch_limits){ 3, 2, INT64_MAX, INT64_MAX });

	add(table, 1, "a", 1);
	add(table, 1, "b", 2);
	add(table, 1, "c", 4);
	add(table, 2, "d", 8);
	add(table, 2, "e", 16);
	add(table, 2, "a", 32);
	add(table, 3, OTHER_KERNELS, 64);
	expect_and_destroy(table, "a=33 b=2 (other)=84 d=8 ");
}

Test(dispatch_table, lets_an_idle_series_make_room)
{
	struct dispatch_table *table =
		dispatch_table_create((struct dispatch_limits){ 1, 1, 0, 0 });

	add(table, 1, "a", 1);
	add(table, 1, "b", 2);
	expect_and_destroy(table, "b=2 ");
}

Test(dispatch_table, lets_the_series_of_a_job_go_sooner)
{
	struct dispatch_table *table =
		dispatch_table_create((struct dispatch_limits){ 2, 2, INT64_MAX, 0 });
	Acu__KernelTotal kernel = ACU__KERNEL_TOTAL__INIT, *kernels = &kernel;
	Acu__Dispatches news = ACU__DISPATCHES__INIT;
	Acu__Job job = ACU__JOB__INIT;

	job.slurm_job = "7";
	kernel.name = "b";
	news.n_kernels = 1;
	news.kernels = &kernels;
	add(table, 1, "a", 1);
	cr_assert(dispatch_table_add(table, 1, &job, &news));
	add(table, 1, "c", 4);
	expect_and_destroy(table, "a=1 c=4 ");
}

Test(dispatch_table, neither_wraps_around_nor_takes_bytes_that_would_spoil_a_scrape)
{
	struct dispatch_table *table =
		dispatch_table_create((struct dispatch_limits){ 9, 9, INT64_MAX, INT64_MAX });

	cr_assert(add(table, 1, "a", UINT64_MAX) && add(table, 1, "a", 2));
	cr_assert_not(add(table, 1, "\xff", 1));
	expect_and_destroy(table, "a=18446744073709551615 ");
}

Test(totals, show_no_step_of_less_than_a_second)
{
	char *names[] = { "a", "lost", NULL };
	struct totals totals;

	totals_init(&totals);
	for (int i = 1; i <= 3; i++) {
		totals_add(&totals, names, (double[]){ 10, NAN }, 0.6);
		cr_assert_eq(totals.shown->len, i > 1);
	}

	const Acu__CounterTotal *total = totals.shown->pdata[0];
	cr_assert(total->value == 20 && total->seconds == 1.2);
	totals_finish(&totals);
}

Test(exposition, escapes_labels_and_leaves_out_what_is_absent)
{
	g_autoptr(GString) page = g_string_new(NULL);
	struct family family = { page, "a_total", "Help.", false };

	family_write_single(page, "absent", "Help.", NAN);
	family_add(&family, 9007199254740991.0, CARD_LABEL(2), "kernel", "\"\\\n}", NULL);
	cr_assert_str_eq(page->str,
			 "# HELP a_total Help.\n# TYPE a_total counter\n"
			 "a_total{card=\"2\",kernel=\"\\\"\\\\\\n}\"} 9007199254740991\n");
}
