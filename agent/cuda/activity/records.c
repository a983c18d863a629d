#include "agent/cuda/activity/records.h"

#include "agent/base/lock.h"
#include "agent/base/threads.h"
#include "agent/link/link.h"
#include "agent/trace/live.h"
#include "agent/trace/trace.h"

#define FLUSH_WAIT_NS NS_PER_SECOND
#define LENT_BUFFERS_MAX 256

/* One that CUPTI has. These need no lock, as CUPTI may hold its own as it asks for a buffer. */
struct lent_buffer {
	uint8_t *_Atomic bytes;
	/* By the trace's clock, or 0. */
	_Atomic int64_t lent_ns;
};

/* CUPTI's callbacks for buffers have no argument of ours, so this is not in the process's root. */
static struct {
	pthread_mutex_t lock;
	struct record_reader reader;
	atomic_size_t buffer_bytes;
	atomic_uint flushes;
	struct lent_buffer lent[LENT_BUFFERS_MAX];
	/* When the newest of those that have come back was lent. */
	_Atomic int64_t newest_returned_ns;
} records = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void note_lending(uint8_t *bytes)
{
	for (size_t i = 0; bytes && i < LENT_BUFFERS_MAX; i++) {
		uint8_t *none = NULL;

		if (atomic_compare_exchange_strong(&records.lent[i].bytes, &none, bytes)) {
			records.lent[i].lent_ns = trace_now_ns();
			return;
		}
	}
}

static void note_return(const uint8_t *bytes)
{
	for (size_t i = 0; i < LENT_BUFFERS_MAX; i++) {
		if (records.lent[i].bytes != bytes)
			continue;

		int64_t lent_ns = atomic_exchange(&records.lent[i].lent_ns, 0);
		records.lent[i].bytes = NULL;
		if (lent_ns > records.newest_returned_ns)
			records.newest_returned_ns = lent_ns;
		return;
	}
}

bool records_are_pending(void)
{
	for (size_t i = 0; i < LENT_BUFFERS_MAX; i++)
		if (records.lent[i].lent_ns)
			return true;
	return false;
}

int64_t records_missing_since_ns(void)
{
	int64_t newest_ns = records.newest_returned_ns, oldest_ns = newest_ns;

	for (size_t i = 0; i < LENT_BUFFERS_MAX; i++) {
		int64_t lent_ns = records.lent[i].lent_ns;

		if (lent_ns && lent_ns < oldest_ns)
			oldest_ns = lent_ns;
	}
	return oldest_ns < newest_ns ? oldest_ns : 0;
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	size_t bytes = records.buffer_bytes;

	*buffer = malloc(bytes);
	*size = *buffer ? bytes : 0;
	*most_records = 0;
	note_lending(*buffer);
	/* CUPTI asks as the first work after a flush is launched. */
	live_note_work();
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
				 size_t used)
{
	const struct record_reader *reader = &records.reader;
	CUpti_Activity *record = NULL;
	size_t dropped = 0;
	(void)size;

	note_return(buffer);
	/* A forked child has no link, and the lock may be held there for good. */
	if (link_is_up()) {
		lock_take(&records.lock, LOCK_CUDA_RECORDS);
		if (reader->take)
			live_note_missing_work(records_missing_since_ns());
		while (reader->take && used &&
		       !api.cuptiActivityGetNextRecord(buffer, used, &record))
			reader->take(reader->data, record);
		if (reader->count_dropped && api.cuptiActivityGetNumDroppedRecords &&
		    !api.cuptiActivityGetNumDroppedRecords(context, stream, &dropped))
			reader->count_dropped(dropped);
		lock_release(&records.lock, LOCK_CUDA_RECORDS);
	}
	free(buffer);
}

static void set_reader(struct record_reader reader)
{
	lock_take(&records.lock, LOCK_CUDA_RECORDS);
	records.reader = reader;
	lock_release(&records.lock, LOCK_CUDA_RECORDS);
}

CUptiResult records_open(struct record_reader reader)
{
	struct thread_name own = threads_claim_new();

	set_reader(reader);
	records.buffer_bytes = reader.buffer_bytes;
	/* What an earlier reader has left is no work of this one's. */
	for (size_t i = 0; i < LENT_BUFFERS_MAX; i++)
		records.lent[i].lent_ns = 0;

	CUptiResult result = api.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
	threads_stop_claiming(own);
	return result;
}

void records_close(void)
{
	set_reader((struct record_reader){ 0 });
}

/* Without replay's functions there is no way to poll. */
bool records_drain(struct program *program, int64_t wait_ns)
{
	return !program->capture_count && call_lock_is_quiet(&program->lock) && api_can_replay() &&
	       context_drain_all(program, wait_ns);
}

bool records_prepare_flush(struct program *program)
{
	if (program->capture_count ||
	    (program->may_be_blocked && !records_drain(program, FLUSH_DRAIN_NS)))
		return false;
	records.flushes++;
	return true;
}

void records_flush(void)
{
	api.cuptiActivityFlushAll(0);
	records.flushes--;
}

bool records_are_being_flushed(void)
{
	return records.flushes > 0;
}

void records_await_flushes(void)
{
	for (int64_t end = clock_now_ns() + FLUSH_WAIT_NS; records.flushes && clock_now_ns() < end;)
		clock_sleep_ns(NS_PER_MS);
}

bool records_flush_all(const struct program *program)
{
	/* A capture counts itself before it waits for flushes, so one of us sees the other. */
	records.flushes++;

	bool is_safe = !program->capture_count && !program->may_be_blocked;
	if (is_safe) {
		api.cuptiActivityFlushAll(0);
		api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	}
	records.flushes--;
	return is_safe;
}
