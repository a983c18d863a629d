#include "agent/session/timed_launches.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/base/lock.h"
#include "agent/base/vector.h"
#include "agent/link/link.h"
#include "proto/protocol.h"

enum entry_state {
	ENTRY_RUNNING,
	ENTRY_COMPLETE,
	ENTRY_CANCELLED,
};

struct entry {
	uint64_t key;
	enum entry_state state;
	struct launch launch;
	/* Its time comes by another way than the others', so neither may overtake the other. */
	bool keeps_order;
	/* Over the parts that have finished. */
	uint32_t finished_parts;
	uint64_t start_ns;
	uint64_t end_ns;
};

static struct {
	/* Keeps batches in order, and guards the arrays below. */
	pthread_mutex_t delivery_lock;
	/* Guards the entries. Never held across the link. */
	pthread_mutex_t lock;
	struct launch launches[BATCH_MAX_LAUNCHES];
	Acu__Launch messages[BATCH_MAX_LAUNCHES];
	Acu__Launch *pointers[BATCH_MAX_LAUNCHES];
} process = { .delivery_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

static struct timed_session {
	VECTOR(struct entry) entries;
	/* Launches mostly finish in order, so each search starts where the last one ended. */
	size_t cursor;
	/* Taken from the entries, and not yet acknowledged. */
	atomic_bool has_batch_under_way;
	/* Under delivery_lock: whether the worker knows that a death now would lose launches. */
	bool worker_expects_more;
	uint32_t begun_count;
} session;

static struct entry *find(uint64_t key)
{
	for (size_t i = 0; i < session.entries.count; i++) {
		size_t index = (session.cursor + i) % session.entries.count;

		if (session.entries.items[index].key == key &&
		    session.entries.items[index].state == ENTRY_RUNNING) {
			session.cursor = index;
			return &session.entries.items[index];
		}
	}
	return NULL;
}

/* Needs delivery_lock. */
static void tell_of_start(struct launch *launch)
{
	Acu__LaunchBatch batch = ACU__LAUNCH_BATCH__INIT;
	Acu__Launch message, *begun = &message;

	batch.outstanding = 1;
	if (launch->begun_id) {
		message = launch_message(launch);
		batch.begun = &begun;
		batch.n_begun = 1;
	}
	session.worker_expects_more = link_send(AGENT_MESSAGE(BATCH, batch, &batch));
}

bool timed_launches_add(uint64_t key, const struct launch *launch)
{
	struct entry entry = { .key = key,
			       .launch = *launch,
			       .keeps_order =
				       launch->unit == ACU__UNIT__GRAPH && !launch->kernel_count };

	lock_take(&process.delivery_lock, LOCK_TIMED_DELIVERY);
	/* Not for every launch, as a message each would slow a session that only times. */
	if (launch->missing_reason && !launch->is_unprofiled)
		entry.launch.begun_id = ++session.begun_count;
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	bool added = vector_push(&session.entries, entry);
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	if (added && (entry.launch.begun_id || !session.worker_expects_more))
		tell_of_start(&entry.launch);
	lock_release(&process.delivery_lock, LOCK_TIMED_DELIVERY);
	return added;
}

void timed_launches_cancel(uint64_t key)
{
	Acu__LaunchBatch batch = ACU__LAUNCH_BATCH__INIT;

	lock_take(&process.delivery_lock, LOCK_TIMED_DELIVERY);
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	struct entry *entry = find(key);
	if (entry) {
		entry->state = ENTRY_CANCELLED;
		batch.cancelled = entry->launch.begun_id;
	}
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	batch.outstanding = session.worker_expects_more;
	if (batch.cancelled)
		link_send(AGENT_MESSAGE(BATCH, batch, &batch));
	lock_release(&process.delivery_lock, LOCK_TIMED_DELIVERY);
}

static void give_up(struct entry *entry, const char *why)
{
	if (!entry || entry->state != ENTRY_RUNNING)
		return;
	entry->state = entry->launch.is_unprofiled ? ENTRY_CANCELLED : ENTRY_COMPLETE;
	entry->launch.missing_reason = why;
}

void timed_launches_give_up(uint64_t key, const char *why)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	give_up(find(key), why);
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
}

static void add_part(struct entry *entry, uint64_t start_ns, uint64_t end_ns)
{
	struct launch *launch = &entry->launch;

	if (!entry->finished_parts++ || start_ns < entry->start_ns)
		entry->start_ns = start_ns;
	if (end_ns > entry->end_ns)
		entry->end_ns = end_ns;
	if (launch->unit == ACU__UNIT__GRAPH && entry->finished_parts < launch->kernel_count)
		return;

	entry->state = launch->is_unprofiled ? ENTRY_CANCELLED : ENTRY_COMPLETE;
	if (entry->start_ns && entry->end_ns > entry->start_ns)
		launch->duration_ns = entry->end_ns - entry->start_ns;
	else
		launch->missing_reason = "the runtime gave no usable timestamps";
}

void timed_launches_complete(uint64_t key, uint64_t start_ns, uint64_t end_ns)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	struct entry *entry = find(key);
	if (entry)
		add_part(entry, start_ns, end_ns);
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
}

void timed_launches_complete_after(uint64_t key, uint64_t duration_ns)
{
	/* A start of 0 stands for a missing timestamp. */
	timed_launches_complete(key, 1, 1 + duration_ns);
}

void timed_launches_configure(uint64_t key, uint32_t shared_config_bytes)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	struct entry *entry = find(key);
	if (entry)
		entry->launch.resources.shared_config_bytes = shared_config_bytes;
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
}

void timed_launches_end_rotation(uint64_t key, const char *why)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	struct entry *entry = find(key);
	if (entry) {
		entry->launch.rotation = 0;
		entry->launch.missing_reason = why;
	}
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
}

bool timed_launches_are_waiting(void)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	bool waiting = session.entries.count > 0 || session.has_batch_under_way;
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	return waiting;
}

/* Moves up to a batch of completed launches to `taken`. */
static size_t take_completed(struct launch *taken, uint32_t *left)
{
	size_t count = 0;
	size_t kept = 0;
	bool is_any_running = false, is_held = false;

	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	for (size_t i = 0; i < session.entries.count; i++) {
		const struct entry *entry = &session.entries.items[i];

		is_any_running |= entry->state == ENTRY_RUNNING;
		is_held |= entry->keeps_order && is_any_running;
		if (entry->state == ENTRY_COMPLETE && !is_held && count < BATCH_MAX_LAUNCHES)
			taken[count++] = entry->launch;
		else if (entry->state != ENTRY_CANCELLED)
			session.entries.items[kept++] = *entry;
	}
	session.entries.count = *left = kept;
	session.cursor = 0;
	session.has_batch_under_way = count > 0;
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	return count;
}

static size_t deliver_batch(void)
{
	Acu__LaunchBatch batch = ACU__LAUNCH_BATCH__INIT;

	batch.launches = process.pointers;
	batch.n_launches = take_completed(process.launches, &batch.outstanding);
	for (size_t i = 0; i < batch.n_launches; i++) {
		process.messages[i] = launch_message(&process.launches[i]);
		process.pointers[i] = &process.messages[i];
	}
	if (batch.n_launches)
		link_call_acknowledged(AGENT_MESSAGE(BATCH, batch, &batch), NULL);
	else if (session.worker_expects_more && !batch.outstanding)
		link_send(AGENT_MESSAGE(BATCH, batch, &batch));
	session.worker_expects_more = batch.outstanding > 0;
	session.has_batch_under_way = false;
	return batch.n_launches;
}

void timed_launches_deliver(void)
{
	lock_take(&process.delivery_lock, LOCK_TIMED_DELIVERY);
	while (deliver_batch() == BATCH_MAX_LAUNCHES)
		continue;
	lock_release(&process.delivery_lock, LOCK_TIMED_DELIVERY);
}

void timed_launches_report(const struct launch *launch)
{
	const struct entry entry = { .state = ENTRY_COMPLETE, .launch = *launch };

	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	(void)vector_push(&session.entries, entry);
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	timed_launches_deliver();
}

void timed_launches_abandon(const char *why)
{
	lock_take(&process.lock, LOCK_TIMED_LAUNCHES);
	for (size_t i = 0; i < session.entries.count; i++)
		give_up(&session.entries.items[i], why);
	lock_release(&process.lock, LOCK_TIMED_LAUNCHES);
	timed_launches_deliver();
}

void timed_launches_reset(void)
{
	timed_launches_abandon(UNFINISHED_AT_SESSION_END);
	free(session.entries.items);
	session = (struct timed_session){ 0 };
}
