#include "agent/trace/outbox.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "agent/base/ticker.h"
#include "agent/link/link.h"
#include "agent/trace/batch.h"

/* At most about 60 MiB, and two million events. */
#define QUEUE_BATCHES 48
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct losses {
	uint64_t kernels;
	uint64_t others;
	uint64_t unknown;
	/* The time that our own drops cover. */
	int64_t start_ns;
	int64_t end_ns;
};

static struct {
	/* Guards the queue. Never held across the link. */
	pthread_mutex_t lock;
	struct ticker sender;
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct outbox_session {
	struct {
		struct batch *batches[QUEUE_BATCHES];
		size_t first;
		size_t count;
		size_t limit;
		/* The last batch takes more events. */
		bool is_last_open;
		struct losses losses;
	} queue;
	/* How often, and when next, a batch that is not full is sent. */
	int64_t seal_interval_ns;
	int64_t seal_ns;
	atomic_uint sender_thread, sent_count;
	atomic_bool has_unsent, is_flush_whole, is_end_expected;
	_Atomic uint64_t delivered_kernels, dropped_kernels, deliveries;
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
	size_t end = session.queue.first + session.queue.count;

	if (session.queue.is_last_open &&
	    batch_add(session.queue.batches[(end - 1) % QUEUE_BATCHES], event))
		return true;

	struct batch *batch = session.queue.count < session.queue.limit ? batch_create() : NULL;
	session.queue.is_last_open = batch != NULL;
	if (!batch)
		return false;
	session.queue.batches[end % QUEUE_BATCHES] = batch;
	session.queue.count++;
	return batch_add(batch, event);
}

static void drop_locked(const struct trace_event *event)
{
	struct losses *losses = &session.queue.losses;
	bool is_kernel = event->traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	++*(is_kernel ? &losses->kernels : &losses->others);
	session.dropped_kernels += is_kernel;
	if (!losses->start_ns || event->start_ns < losses->start_ns)
		losses->start_ns = event->start_ns;
	if (event->end_ns > losses->end_ns)
		losses->end_ns = event->end_ns;
}

void outbox_add(const struct trace_event *event)
{
	pthread_mutex_lock(&process.lock);
	expect_more_locked();
	if (!add_locked(event))
		drop_locked(event);
	pthread_mutex_unlock(&process.lock);
}

void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown)
{
	if (!kernels && !others && !unknown)
		return;
	pthread_mutex_lock(&process.lock);
	expect_more_locked();
	session.queue.losses.kernels += kernels;
	session.queue.losses.others += others;
	session.queue.losses.unknown += unknown;
	session.dropped_kernels += kernels + unknown;
	pthread_mutex_unlock(&process.lock);
}

static void mark_gap_locked(void)
{
	const struct trace_event gap = { .traits.kind = ACU__TRACE_KIND__TRACE_GAP,
					 .name = "records were dropped",
					 .start_ns = session.queue.losses.start_ns,
					 .end_ns = session.queue.losses.end_ns };

	if (gap.start_ns && add_locked(&gap))
		session.queue.losses.start_ns = session.queue.losses.end_ns = 0;
}

static struct batch *take_batch(bool takes_open_one, Acu__TraceBatch *message)
{
	struct batch *batch = NULL;

	pthread_mutex_lock(&process.lock);
	mark_gap_locked();
	if (session.queue.count > (session.queue.is_last_open && !takes_open_one)) {
		batch = session.queue.batches[session.queue.first++ % QUEUE_BATCHES];
		session.queue.is_last_open &= --session.queue.count > 0;
	}
	message->dropped_kernels = session.queue.losses.kernels;
	message->dropped_others = session.queue.losses.others;
	message->dropped_unknown = session.queue.losses.unknown;
	session.queue.losses.kernels = session.queue.losses.others = session.queue.losses.unknown =
		0;
	pthread_mutex_unlock(&process.lock);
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
		session.delivered_kernels += kernels;
		session.deliveries++;
	}
	if (batch)
		batch_destroy(batch);
	session.sent_count++;
	return true;
}

static void expect_no_more_if_empty(void)
{
	const struct losses *losses = &session.queue.losses;

	pthread_mutex_lock(&process.lock);
	if (!session.queue.count && !losses->kernels && !losses->others && !losses->unknown) {
		session.has_unsent = false;
		link_expect_no_more(LINK_TRACE);
	}
	pthread_mutex_unlock(&process.lock);
}

static void send_all(bool takes_open_one)
{
	/* Other threads may go on adding events for ever. */
	for (int i = 0; i < QUEUE_BATCHES && send_one(false); i++)
		continue;
	/* Twice, as the gap that a drop leaves may find room only after the first. */
	for (int i = 0; i < 2 && takes_open_one; i++)
		send_one(true);
	expect_no_more_if_empty();
}

static bool on_tick(bool is_asked)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool seals = is_asked || clock_now_ns() >= session.seal_ns;

	session.sender_thread = gettid();
	if (seals)
		session.seal_ns = clock_now_ns() + session.seal_interval_ns;
	send_all(seals);
	if (is_asked && session.is_flush_whole && atomic_exchange(&session.is_end_expected, false))
		link_call_acknowledged(AGENT_MESSAGE(TRACE_END, trace_end, &empty), NULL);
	return link_is_up();
}

void outbox_open(struct outbox_limits limits)
{
	size_t batches = limits.bytes / batch_bytes();

	session.queue.limit = batches < QUEUE_BATCHES ? batches : QUEUE_BATCHES;
	session.seal_interval_ns = limits.flush_ns;
	session.seal_ns = clock_now_ns() + session.seal_interval_ns;
	ticker_start(&process.sender, TICK_NS, on_tick);
}

void outbox_close(void)
{
	ticker_stop(&process.sender);
	for (size_t i = 0; i < session.queue.count; i++)
		batch_destroy(session.queue.batches[(session.queue.first + i) % QUEUE_BATCHES]);
	session = (struct outbox_session){ 0 };
}

void outbox_expect_end(void)
{
	session.is_end_expected = true;
}

unsigned outbox_flush(bool is_whole)
{
	session.is_flush_whole = is_whole;
	return ticker_ask(&process.sender);
}

bool outbox_await(unsigned flush, int64_t deadline_ns)
{
	return ticker_await(&process.sender, flush, deadline_ns);
}

bool outbox_await_progress(unsigned flush)
{
	unsigned seen = session.sent_count;
	int64_t deadline = clock_now_ns() + PATIENCE_NS;

	while (!outbox_await(flush, clock_now_ns() + TICK_NS)) {
		if (seen != session.sent_count)
			deadline = clock_now_ns() + PATIENCE_NS;
		seen = session.sent_count;
		if (!link_is_up() || process.sender.must_stop || clock_now_ns() >= deadline)
			return false;
	}
	return true;
}

bool outbox_is_empty(void)
{
	return !session.has_unsent;
}

struct outbox_counts outbox_counts(void)
{
	bool has_flushed = process.sender.asked == process.sender.served;

	return (struct outbox_counts){ session.delivered_kernels, session.dropped_kernels,
				       session.deliveries,
				       has_flushed && session.is_flush_whole && link_is_up() };
}

bool outbox_is_own_thread(uint32_t thread)
{
	return thread == session.sender_thread;
}
