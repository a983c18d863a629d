#include "agent/cuda/activity/kernel_times.h"

#include "agent/base/threads.h"
#include "agent/cuda/activity/records.h"

#define BUFFER_BYTES (1 << 20)

static void take_record(void *data, const CUpti_Activity *record)
{
	struct kernel_times *times = data;
	/* Later versions of the record only add to this one. */
	const CUpti_ActivityKernel5 *kernel = (const CUpti_ActivityKernel5 *)record;

	if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		return;

	const struct kernel_time time = { kernel->start, kernel->end,
					  kernel->sharedMemoryExecuted };
	times->is_incomplete |=
		!time.start_ns || time.end_ns <= time.start_ns || !vector_push(&times->times, time);
}

bool kernel_times_begin(struct kernel_times *times, const struct program *program)
{
	*times = (struct kernel_times){ 0 };
	/* Earlier records must not pass for ours. */
	records_close();
	api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);

	bool is_on =
		!records_open((struct record_reader){ take_record, NULL, times, BUFFER_BYTES });
	struct thread_name own = threads_claim_new();
	is_on = is_on && !api.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	threads_stop_claiming(own);
	program_renew_exit_handler(program);
	if (!is_on)
		records_close();
	return is_on;
}

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = ((const struct kernel_time *)left)->start_ns;
	uint64_t b = ((const struct kernel_time *)right)->start_ns;

	return (a > b) - (a < b);
}

bool kernel_times_end(struct kernel_times *times)
{
	api.cuptiActivityFlushAll(0);
	api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	api.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
	records_close();
	if (times->times.count)
		qsort(times->times.items, times->times.count, sizeof(*times->times.items),
		      compare_starts);
	return !times->is_incomplete;
}
