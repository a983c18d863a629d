#include <criterion/criterion.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/analysis/trace/busy_time.h"
#include "client/analysis/trace/duration_totals.h"
#include "client/analysis/trace/sorter.h"
#include "client/analysis/trace/trace_order.h"
#include "client/base/notice.h"
#include "client/report/record_file.h"
#include "proto/message.h"
#include "proto/support/clock.h"

#define BATCH_COUNT 3
#define BATCH_LENGTH 4
#define DURATION_TOTALS_KEYS 2000
#define TIME_SPAN 5000

static struct {
	uint8_t bytes[1024];
	size_t size;
	size_t batch_ends[BATCH_COUNT];
} sample;

/* Event i of batch b has the id 1 + 3i + b, and starts at 100 times that. */
static void write_batch(int fd, int64_t number, uint32_t last_place)
{
	Acu__TraceSite range = ACU__TRACE_SITE__INIT, copy = range;
	Acu__TraceBatch batch = ACU__TRACE_BATCH__INIT;
	char name[] = { (char)('a' + number), '\0' };

	range.kind = ACU__TRACE_KIND__TRACE_RANGE;
	range.name = name;
	copy.kind = ACU__TRACE_KIND__TRACE_COPY;
	batch.n_sites = batch.n_byte_counts = 2;
	batch.sites = (Acu__TraceSite *[]){ &range, &copy };
	batch.byte_counts = (uint64_t[]){ 4 + number, 10 + number };
	batch.n_site_places = batch.n_start_steps = BATCH_LENGTH;
	batch.n_durations = batch.n_correlation_steps = BATCH_LENGTH;
	batch.site_places = (uint32_t[]){ 0, 1, 0, last_place };
	batch.start_steps = (int64_t[]){ 100 * (1 + number), 300, 300, 300 };
	batch.durations = (uint64_t[]){ 7, 7, 7, 7 };
	batch.correlation_steps = (int64_t[]){ 1 + number, 3, 3, 3 };
	cr_assert(record_file_append(
		fd, &(Acu__Record)MESSAGE_WITH(ACU__RECORD, TRACE, trace, &batch), NULL));
}

static void write_sample(void)
{
	int fd = memfd_create("sample", MFD_CLOEXEC);

	cr_assert(record_file_write_header(fd, NULL));
	for (int i = 0; i < BATCH_COUNT; i++) {
		write_batch(fd, i, 1);
		sample.batch_ends[i] = lseek(fd, 0, SEEK_CUR);
		/* It refers to a site that it lacks. */
		write_batch(fd, i, 2);
	}
	sample.size = pread(fd, sample.bytes, sizeof(sample.bytes), 0);
	close(fd);
	notice_redirect(fopen("/dev/null", "we"));
}

TestSuite(trace, .init = write_sample);

static size_t read_in_order(size_t size, size_t run_length, size_t site_bytes)
{
	const struct report_source source = { .file = fmemopen(sample.bytes, size, "r") };
	struct trace_reader *reader = trace_reader_create(&source, 1);
	struct trace_order *order = trace_order_create(run_length, site_bytes);
	struct trace_batch batch;
	struct trace_event event;
	size_t count = 0;

	while (trace_reader_next(reader, &batch))
		trace_order_add(order, &batch);
	for (uint64_t last = 0; trace_order_next(order, &event); last = event.start_ns, count++) {
		bool is_copy = (event.correlation - 1) / BATCH_COUNT % 2;

		cr_assert_gt(event.start_ns, last);
		cr_assert_eq(event.start_ns, 100 * event.correlation);
		cr_assert_eq(event.byte_count, is_copy ? event.correlation : 0);
		cr_assert_eq(event.site->device != NULL, is_copy);
		if (!is_copy)
			cr_assert_eq(*event.site->name - 'a',
				     (int)(event.correlation - 1) % BATCH_COUNT);
	}
	cr_assert(trace_order_check(order, NULL));
	trace_order_destroy(order);
	trace_reader_destroy(reader);
	fclose(source.file);
	return count;
}

Test(trace, cut_at_any_byte_yields_every_whole_and_sound_batch)
{
	for (size_t size = 12; size <= sample.size; size++) {
		size_t expected = 0;

		for (size_t i = 0; i < BATCH_COUNT; i++)
			expected += sample.batch_ends[i] <= size ? BATCH_LENGTH : 0;
		cr_assert_eq(read_in_order(size, SORTER_RUN_LENGTH, TRACE_ORDER_SITE_BYTES),
			     expected);
	}
}

Test(trace, order_is_the_same_through_temporary_files)
{
	for (size_t run_length = 1; run_length < 6; run_length++)
		cr_assert_eq(read_in_order(sample.size, run_length, 400 * (run_length - 1)),
			     (size_t)BATCH_COUNT * BATCH_LENGTH);
}

static void check_sorting(size_t count, size_t run_length)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(count);
	struct sorter *sorter = sorter_create(run_length);
	struct tagged_interval last = { 0, UINT64_MAX, { 0 } }, next;
	struct coverage coverage = { 0 };
	bool is_covered[TIME_SPAN + 3] = { false };
	uint64_t covered = 0, sum = 0;

	for (uint64_t i = 1; i <= count; i++) {
		next = (struct tagged_interval){ g_rand_int_range(random, 0, TIME_SPAN),
						 g_rand_int_range(random, 0, 4),
						 { i, ~i, i << 63 } };
		for (uint64_t at = next.start_ns; at < next.start_ns + next.duration_ns; at++) {
			covered += !is_covered[at];
			is_covered[at] = true;
		}
		sorter_add(sorter, &next);
	}
	for (; sorter_next(sorter, &next); last = next) {
		cr_assert(next.start_ns != last.start_ns ? next.start_ns > last.start_ns
			  : next.duration_ns != last.duration_ns
				  ? next.duration_ns < last.duration_ns
				  : next.tags[0] > last.tags[0]);
		cr_assert(next.tags[1] == ~next.tags[0] && next.tags[2] == next.tags[0] << 63);
		coverage_add(&coverage, next.start_ns, next.duration_ns);
		sum += next.tags[0];
	}
	cr_assert_eq(sum, count * (count + 1) / 2);
	cr_assert_eq(coverage.covered_ns, covered);
	sorter_destroy(sorter);
}

Test(trace, sorting_is_stable_and_gives_the_union)
{
	check_sorting(0, 1);
	check_sorting(3000, SORTER_RUN_LENGTH);
	check_sorting(3001, 1000);
	check_sorting(9000, 7);
}

Test(trace, a_full_disk_is_an_error_and_no_short_result)
{
	g_autoptr(GError) error = NULL;
	struct sorter *sorter = sorter_create(100);
	struct tagged_interval interval = { 0 };

	signal(SIGXFSZ, SIG_IGN);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, 1000 }), 0);
	for (; interval.start_ns < 100000; interval.start_ns++)
		sorter_add(sorter, &interval);
	cr_assert_not(sorter_next(sorter, &interval));
	cr_assert_not(sorter_check(sorter, &error));
	cr_assert(strstr(error->message, "File too large"));
	sorter_destroy(sorter);
}

static void check_ledger(size_t held_bytes)
{
	struct duration_totals *totals = duration_totals_create(held_bytes);
	const struct total *total;

	/* Key k of either group takes k, k + 2 and k + 4 ns, and a second more. */
	for (uint64_t round = 0; round < 3; round++) {
		for (uint64_t i = 0; i < 2UL * DURATION_TOTALS_KEYS; i++) {
			struct durations one = { 0 };
			uint64_t key = i / 2;

			durations_add(&one, NS_PER_SECOND + key + 2 * round, 0);
			duration_totals_add(totals, i % 2, &key, sizeof(key), &one);
		}
	}
	duration_totals_conclude(totals, NULL, NULL);
	for (uint64_t i = 0; i < 2UL * DURATION_TOTALS_KEYS; i++) {
		uint64_t key = DURATION_TOTALS_KEYS - 1 - i % DURATION_TOTALS_KEYS;

		total = duration_totals_next(totals);
		cr_assert(total && total->group == i / DURATION_TOTALS_KEYS);
		cr_assert(!memcmp(total->key, &key, sizeof(key)));
		cr_assert_eq(total->durations.total_ns, 3 * (NS_PER_SECOND + key + 2));
		cr_assert_eq(total->durations.minimum_ns + 4, total->durations.maximum_ns);
		cr_assert_float_eq(durations_deviation(&total->durations), 2, 1e-6);
	}
	cr_assert(!duration_totals_next(totals) && duration_totals_check(totals, NULL));
	duration_totals_destroy(totals);
}

Test(trace, totals_are_exact_however_few_keys_fit_in_memory)
{
	check_ledger(DURATION_TOTALS_HELD_BYTES);
	check_ledger(1000);
}
