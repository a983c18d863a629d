#include "agent/session/timed_launches.h"

#include <pthread.h>
#include <string.h>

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
	/* Over the parts that have finished. */
	uint32_t finished_parts;
	uint64_t start_ns;
	uint64_t end_ns;
};

/* `delivery_lock` keeps batches in order and comes first. `lock` is never held across the link. */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct entry) entries;
/* Launches mostly finish in order, so each search starts where the last one ended. */
static size_t cursor;
/* Under delivery_lock: whether the worker knows that a death now would lose launches. */
static bool worker_expects_more;

static struct entry *find(uint64_t key)
{
	for (size_t i = 0; i < entries.count; i++) {
		size_t index = (cursor + i) % entries.count;

		if (entries.items[index].key == key &&
		    entries.items[index].state == ENTRY_RUNNING) {
			cursor = index;
			return &entries.items[index];
		}
	}
	return NULL;
}

bool timed_launches_add(uint64_t key, const struct launch *launch)
{
	const struct entry entry = { .key = key, .launch = *launch };
	Acu__LaunchBatch warning = ACU__LAUNCH_BATCH__INIT;

	pthread_mutex_lock(&delivery_lock);
	pthread_mutex_lock(&lock);
	bool added = vector_push(&entries, entry);
	pthread_mutex_unlock(&lock);
	if (added && !worker_expects_more) {
		warning.outstanding = 1;
		worker_expects_more = link_send(AGENT_MESSAGE(BATCH, batch, &warning));
	}
	pthread_mutex_unlock(&delivery_lock);
	return added;
}

static void set_state(uint64_t key, enum entry_state state)
{
	pthread_mutex_lock(&lock);
	struct entry *entry = find(key);
	if (entry)
		entry->state = state;
	pthread_mutex_unlock(&lock);
}

void timed_launches_cancel(uint64_t key)
{
	set_state(key, ENTRY_CANCELLED);
}

void timed_launches_complete_untimed(uint64_t key)
{
	set_state(key, ENTRY_COMPLETE);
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
	pthread_mutex_lock(&lock);
	struct entry *entry = find(key);
	if (entry)
		add_part(entry, start_ns, end_ns);
	pthread_mutex_unlock(&lock);
}

bool timed_launches_are_waiting(void)
{
	pthread_mutex_lock(&lock);
	bool waiting = entries.count > 0;
	pthread_mutex_unlock(&lock);
	return waiting;
}

/* Moves up to a batch of completed launches to `taken`. */
static size_t take_completed(struct launch *taken, uint32_t *left)
{
	size_t count = 0;
	size_t kept = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < entries.count; i++) {
		const struct entry *entry = &entries.items[i];

		if (entry->state == ENTRY_COMPLETE && count < BATCH_MAX_LAUNCHES)
			taken[count++] = entry->launch;
		else if (entry->state != ENTRY_CANCELLED)
			entries.items[kept++] = *entry;
	}
	entries.count = *left = kept;
	cursor = 0;
	pthread_mutex_unlock(&lock);
	return count;
}

static size_t deliver_batch(void)
{
	static struct launch launches[BATCH_MAX_LAUNCHES];
	static Acu__Launch messages[BATCH_MAX_LAUNCHES];
	static Acu__Launch *pointers[BATCH_MAX_LAUNCHES];
	Acu__LaunchBatch batch = ACU__LAUNCH_BATCH__INIT;

	batch.launches = pointers;
	batch.n_launches = take_completed(launches, &batch.outstanding);
	for (size_t i = 0; i < batch.n_launches; i++) {
		messages[i] = launch_message(&launches[i]);
		pointers[i] = &messages[i];
	}
	if (batch.n_launches)
		link_call_acknowledged(AGENT_MESSAGE(BATCH, batch, &batch), NULL);
	else if (worker_expects_more && !batch.outstanding)
		link_send(AGENT_MESSAGE(BATCH, batch, &batch));
	worker_expects_more = batch.outstanding > 0;
	return batch.n_launches;
}

void timed_launches_deliver(void)
{
	pthread_mutex_lock(&delivery_lock);
	while (deliver_batch() == BATCH_MAX_LAUNCHES)
		continue;
	pthread_mutex_unlock(&delivery_lock);
}

void timed_launches_report(const struct launch *launch)
{
	const struct entry entry = { .state = ENTRY_COMPLETE, .launch = *launch };

	pthread_mutex_lock(&lock);
	(void)vector_push(&entries, entry);
	pthread_mutex_unlock(&lock);
	timed_launches_deliver();
}

void timed_launches_abandon(const char *why)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < entries.count; i++) {
		struct entry *entry = &entries.items[i];

		if (entry->state == ENTRY_RUNNING) {
			entry->state =
				entry->launch.is_unprofiled ? ENTRY_CANCELLED : ENTRY_COMPLETE;
			entry->launch.missing_reason = why;
		}
	}
	pthread_mutex_unlock(&lock);
	timed_launches_deliver();
}
