#include "agent/trace/outbox.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/link/link.h"
#include "agent/trace/batch.h"

/* At most about 60 MiB, and two million events. */
#define QUEUE_BATCHES 48

struct losses {
	uint64_t kernels;
	uint64_t others;
	uint64_t unknown;
	/* The time that our own drops cover. */
	int64_t start_ns;
	int64_t end_ns;
};

/* Never held across the link. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct outbox_session {
	struct batch *batches[QUEUE_BATCHES];
	size_t first;
	size_t count;
	size_t limit;
	/* The last batch takes more events. */
	bool is_last_open;
	struct losses losses;
	/* These need no lock. */
	atomic_uint sender_thread;
	atomic_bool has_unsent;
	struct outbox_counts counts;
} session;

static void expect_more_locked(void)
{
	if (session.has_unsent)
		return;
	session.has_unsent = true;
	link_expect_more(LINK_TRACE);
}

static bool add_locked(const struct trace_event *event)
{
	size_t end = session.first + session.count;

	if (session.is_last_open && batch_add(session.batches[(end - 1) % QUEUE_BATCHES], event))
		return true;

	struct batch *batch = session.count < session.limit ? batch_create() : NULL;
	session.is_last_open = batch != NULL;
	if (!batch)
		return false;
	session.batches[end % QUEUE_BATCHES] = batch;
	session.count++;
	return batch_add(batch, event);
}

static void drop_locked(const struct trace_event *event)
{
	struct losses *losses = &session.losses;
	bool is_kernel = event->traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	++*(is_kernel ? &losses->kernels : &losses->others);
	session.counts.dropped_kernels += is_kernel;
	if (!losses->start_ns || event->start_ns < losses->start_ns)
		losses->start_ns = event->start_ns;
	if (event->end_ns > losses->end_ns)
		losses->end_ns = event->end_ns;
}

void outbox_add(const struct trace_event *event)
{
	lock_take(&lock, LOCK_OUTBOX);
	expect_more_locked();
	if (!add_locked(event))
		drop_locked(event);
	lock_release(&lock, LOCK_OUTBOX);
}

void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown)
{
	if (!kernels && !others && !unknown)
		return;
	lock_take(&lock, LOCK_OUTBOX);
	expect_more_locked();
	session.losses.kernels += kernels;
	session.losses.others += others;
	session.losses.unknown += unknown;
	session.counts.dropped_kernels += kernels + unknown;
	lock_release(&lock, LOCK_OUTBOX);
}

static void mark_gap_locked(void)
{
	const struct trace_event gap = { .traits.kind = ACU__TRACE_KIND__TRACE_GAP,
					 .name = "records were dropped",
					 .start_ns = session.losses.start_ns,
					 .end_ns = session.losses.end_ns };

	if (gap.start_ns && add_locked(&gap))
		session.losses.start_ns = session.losses.end_ns = 0;
}

static struct batch *take_batch(bool takes_open_one, Acu__TraceBatch *message)
{
	struct batch *batch = NULL;

	lock_take(&lock, LOCK_OUTBOX);
	mark_gap_locked();
	if (session.count > (session.is_last_open && !takes_open_one)) {
		batch = session.batches[session.first++ % QUEUE_BATCHES];
		session.is_last_open &= --session.count > 0;
	}
	message->dropped_kernels = session.losses.kernels;
	message->dropped_others = session.losses.others;
	message->dropped_unknown = session.losses.unknown;
	session.losses.kernels = session.losses.others = session.losses.unknown = 0;
	lock_release(&lock, LOCK_OUTBOX);
	return batch;
}

/* False if there was nothing to send. */
static bool send_one(bool takes_open_one)
{
	Acu__TraceBatch message = ACU__TRACE_BATCH__INIT;
	struct batch *batch = take_batch(takes_open_one, &message);

	if (!batch && !message.dropped_kernels && !message.dropped_others &&
	    !message.dropped_unknown)
		return false;

	size_t kernels = batch ? batch_kernel_count(batch) : 0;
	if (batch && !batch_to_message(batch, &message) && link_is_up()) {
		link_note("Some events of a process are lost, as their device is unknown.");
		outbox_count_lost(kernels, 0, 0);
		kernels = 0;
	}
	if (link_call_acknowledged(AGENT_MESSAGE(TRACE, trace, &message), NULL)) {
		session.counts.delivered_kernels += kernels;
		session.counts.deliveries++;
	}
	if (batch)
		batch_destroy(batch);
	return true;
}

static void expect_no_more_if_empty(void)
{
	const struct losses *losses = &session.losses;

	lock_take(&lock, LOCK_OUTBOX);
	if (!session.count && !losses->kernels && !losses->others && !losses->unknown) {
		session.has_unsent = false;
		link_expect_no_more(LINK_TRACE);
	}
	lock_release(&lock, LOCK_OUTBOX);
}

void outbox_send(bool takes_open_one)
{
	session.sender_thread = gettid();
	/* Other threads may go on adding events for ever. */
	for (int i = 0; i < QUEUE_BATCHES && send_one(false); i++)
		continue;
	/* Twice, as the gap that a drop leaves may find room only after the first. */
	for (int i = 0; i < 2 && takes_open_one; i++)
		send_one(true);
	expect_no_more_if_empty();
}

void outbox_open(size_t bytes)
{
	session.limit = bytes / batch_bytes < QUEUE_BATCHES ? bytes / batch_bytes : QUEUE_BATCHES;
}

void outbox_close(void)
{
	for (size_t i = 0; i < session.count; i++)
		batch_destroy(session.batches[(session.first + i) % QUEUE_BATCHES]);
	session = (struct outbox_session){ 0 };
}

bool outbox_is_empty(void)
{
	return !session.has_unsent;
}

const struct outbox_counts *outbox_counts(void)
{
	return &session.counts;
}

bool outbox_is_own_thread(uint32_t thread)
{
	return thread == session.sender_thread;
}
