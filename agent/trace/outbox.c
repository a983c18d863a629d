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

/* Never held across the link. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	struct batch *batches[QUEUE_BATCHES];
	size_t first;
	size_t count;
	/* The last batch takes more events. */
	bool is_last_open;
	struct losses losses;
} queue;

static struct ticker sender;
static atomic_uint sender_thread, sent_count;
static atomic_bool has_unsent, is_flush_whole, is_end_expected;
static _Atomic uint64_t delivered_kernels, dropped_kernels, deliveries;
static atomic_size_t batch_limit = QUEUE_BATCHES;
static int64_t seal_interval_ns, seal_ns;

static void expect_more_locked(void)
{
	if (has_unsent)
		return;
	has_unsent = true;
	link_expect_more(LINK_TRACE);
}

static bool add_locked(const struct trace_event *event)
{
	size_t end = queue.first + queue.count;

	if (queue.is_last_open && batch_add(queue.batches[(end - 1) % QUEUE_BATCHES], event))
		return true;

	struct batch *batch = queue.count < batch_limit ? batch_create() : NULL;
	queue.is_last_open = batch != NULL;
	if (!batch)
		return false;
	queue.batches[end % QUEUE_BATCHES] = batch;
	queue.count++;
	return batch_add(batch, event);
}

static void drop_locked(const struct trace_event *event)
{
	struct losses *losses = &queue.losses;
	bool is_kernel = event->traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	++*(is_kernel ? &losses->kernels : &losses->others);
	dropped_kernels += is_kernel;
	if (!losses->start_ns || event->start_ns < losses->start_ns)
		losses->start_ns = event->start_ns;
	if (event->end_ns > losses->end_ns)
		losses->end_ns = event->end_ns;
}

void outbox_add(const struct trace_event *event)
{
	pthread_mutex_lock(&lock);
	expect_more_locked();
	if (!add_locked(event))
		drop_locked(event);
	pthread_mutex_unlock(&lock);
}

void outbox_count_lost(uint64_t kernels, uint64_t others, uint64_t unknown)
{
	if (!kernels && !others && !unknown)
		return;
	pthread_mutex_lock(&lock);
	expect_more_locked();
	queue.losses.kernels += kernels;
	queue.losses.others += others;
	queue.losses.unknown += unknown;
	dropped_kernels += kernels + unknown;
	pthread_mutex_unlock(&lock);
}

static void mark_gap_locked(void)
{
	const struct trace_event gap = { .traits.kind = ACU__TRACE_KIND__TRACE_GAP,
					 .name = "records were dropped",
					 .start_ns = queue.losses.start_ns,
					 .end_ns = queue.losses.end_ns };

	if (gap.start_ns && add_locked(&gap))
		queue.losses.start_ns = queue.losses.end_ns = 0;
}

static struct batch *take_batch(bool takes_open_one, Acu__TraceBatch *message)
{
	struct batch *batch = NULL;

	pthread_mutex_lock(&lock);
	mark_gap_locked();
	if (queue.count > (queue.is_last_open && !takes_open_one)) {
		batch = queue.batches[queue.first++ % QUEUE_BATCHES];
		queue.is_last_open &= --queue.count > 0;
	}
	message->dropped_kernels = queue.losses.kernels;
	message->dropped_others = queue.losses.others;
	message->dropped_unknown = queue.losses.unknown;
	queue.losses.kernels = queue.losses.others = queue.losses.unknown = 0;
	pthread_mutex_unlock(&lock);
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
		delivered_kernels += kernels;
		deliveries++;
	}
	if (batch)
		batch_destroy(batch);
	sent_count++;
	return true;
}

static void say_goodbye_if_empty(void)
{
	const struct losses *losses = &queue.losses;

	pthread_mutex_lock(&lock);
	if (!queue.count && !losses->kernels && !losses->others && !losses->unknown) {
		has_unsent = false;
		link_expect_no_more(LINK_TRACE);
	}
	pthread_mutex_unlock(&lock);
}

static void send_all(bool takes_open_one)
{
	while (send_one(false))
		continue;
	/* Twice, as the gap that a drop leaves may find room only after the first. */
	for (int i = 0; i < 2 && takes_open_one; i++)
		send_one(true);
	say_goodbye_if_empty();
}

static bool on_tick(bool is_asked)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool seals = is_asked || clock_now_ns() >= seal_ns;

	sender_thread = gettid();
	if (seals)
		seal_ns = clock_now_ns() + seal_interval_ns;
	send_all(seals);
	if (is_asked && is_flush_whole && atomic_exchange(&is_end_expected, false))
		link_call_acknowledged(AGENT_MESSAGE(TRACE_END, trace_end, &empty), NULL);
	return link_is_up();
}

void outbox_open(struct outbox_limits limits)
{
	if (limits.bytes / batch_bytes() < QUEUE_BATCHES)
		batch_limit = limits.bytes / batch_bytes();
	seal_interval_ns = limits.flush_ns;
	seal_ns = clock_now_ns() + seal_interval_ns;
	ticker_start(&sender, TICK_NS, on_tick);
}

void outbox_expect_end(void)
{
	is_end_expected = true;
}

unsigned outbox_flush(bool is_whole)
{
	is_flush_whole = is_whole;
	return ticker_ask(&sender);
}

bool outbox_await(unsigned flush, int64_t deadline_ns)
{
	return ticker_await(&sender, flush, deadline_ns);
}

bool outbox_await_progress(unsigned flush)
{
	unsigned seen = sent_count;
	/* Other threads may go on adding events for ever. */
	unsigned last = seen + 2 * QUEUE_BATCHES;
	int64_t deadline = clock_now_ns() + PATIENCE_NS;

	while (!outbox_await(flush, clock_now_ns() + TICK_NS)) {
		if (seen != sent_count && (seen = sent_count) < last)
			deadline = clock_now_ns() + PATIENCE_NS;
		if (!link_is_up() || clock_now_ns() >= deadline)
			return false;
	}
	return true;
}

bool outbox_is_empty(void)
{
	return !has_unsent;
}

struct outbox_counts outbox_counts(void)
{
	bool has_flushed = sender.asked == sender.served;

	return (struct outbox_counts){ delivered_kernels, dropped_kernels, deliveries,
				       has_flushed && is_flush_whole && link_is_up() };
}

bool outbox_is_own_thread(uint32_t thread)
{
	return thread == sender_thread;
}
