#include "daemon/monitor/lease.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "daemon/monitor/node_lock.h"
#include "proto/support/clock.h"

#define POLL_US 10000
/* Long enough for another daemon's poll to take the turn that we just gave up. */
#define HANDOVER_NS (3 * NS_PER_US * POLL_US)

struct claim {
	void *owner;
	uint64_t ticket;
	int64_t deadline_ns;
	Acu__LeaseEvent__State told;
};

struct device_queue {
	const struct lease_policy *policy;
	GQueue claims;
	bool head_holds;
	int node;
	int64_t next_try_ns;
	struct event *poll;
};

struct lease_table {
	struct event_base *loop;
	const struct lease_policy *policy;
	GHashTable *queues_by_uuid;
};

static void tell(const struct device_queue *queue, struct claim *claim,
		 Acu__LeaseEvent__State state)
{
	if (claim->told != state)
		queue->policy->notify(claim->owner, claim->ticket, state);
	claim->told = state;
}

static void update_waiters(struct device_queue *queue, int64_t now)
{
	GList *link = g_queue_peek_nth_link(&queue->claims, queue->head_holds);

	while (link) {
		GList *next = link->next;
		struct claim *claim = link->data;

		if (now < claim->deadline_ns) {
			tell(queue, claim, ACU__LEASE_EVENT__STATE__QUEUED);
		} else {
			tell(queue, claim, ACU__LEASE_EVENT__STATE__TIMED_OUT);
			g_queue_delete_link(&queue->claims, link);
			g_free(claim);
		}
		link = next;
	}
}

static void advance(struct device_queue *queue)
{
	int64_t now = clock_now_ns();
	struct claim *head = g_queue_peek_head(&queue->claims);

	if (head && !queue->head_holds && now >= queue->next_try_ns && node_lock_try(queue->node)) {
		queue->head_holds = true;
		tell(queue, head, ACU__LEASE_EVENT__STATE__GRANTED);
	}
	if (head && queue->head_holds &&
	    (queue->claims.length > 1 || node_lock_is_wanted(queue->node)))
		tell(queue, head, ACU__LEASE_EVENT__STATE__WANTED);
	update_waiters(queue, now);

	if (queue->claims.length)
		evtimer_add(queue->poll, &(struct timeval){ .tv_usec = POLL_US });
	else
		node_lock_release(queue->node);
}

static void on_poll(int fd, short events, void *queue)
{
	(void)fd, (void)events;
	advance(queue);
}

static struct device_queue *queue_create(const struct lease_table *table, const char *uuid)
{
	struct device_queue *queue = g_new0(struct device_queue, 1);
	g_autofree char *node = table->policy->find_node(uuid);

	queue->policy = table->policy;
	queue->node = node_lock_open(node);
	queue->poll = evtimer_new(table->loop, on_poll, queue);
	return queue;
}

static void queue_destroy(void *data)
{
	struct device_queue *queue = data;

	g_queue_clear_full(&queue->claims, g_free);
	if (queue->node >= 0)
		close(queue->node);
	event_free(queue->poll);
	g_free(queue);
}

struct lease_table *lease_table_create(struct event_base *loop, const struct lease_policy *policy)
{
	struct lease_table *table = g_new(struct lease_table, 1);

	table->loop = loop;
	table->policy = policy;
	table->queues_by_uuid =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, queue_destroy);
	return table;
}

void lease_table_destroy(struct lease_table *table)
{
	g_hash_table_unref(table->queues_by_uuid);
	g_free(table);
}

int lease_acquire(struct lease_table *table, void *owner, uint64_t ticket, const char *uuid)
{
	struct device_queue *queue = g_hash_table_lookup(table->queues_by_uuid, uuid);

	if (!queue) {
		if (g_hash_table_size(table->queues_by_uuid) >= LEASE_MAX_DEVICES)
			return -ENOSPC;
		queue = queue_create(table, uuid);
		g_hash_table_insert(table->queues_by_uuid, g_strdup(uuid), queue);
	}
	if (queue->claims.length >= LEASE_MAX_WAITERS)
		return -ENOSPC;

	struct claim *claim = g_new0(struct claim, 1);
	claim->owner = owner;
	claim->ticket = ticket;
	claim->deadline_ns = clock_now_ns() + table->policy->wait_ms * NS_PER_MS;
	g_queue_push_tail(&queue->claims, claim);
	advance(queue);
	return 0;
}

static void leave_queue(struct device_queue *queue, GList *link)
{
	if (link == queue->claims.head && queue->head_holds) {
		queue->head_holds = false;
		if (node_lock_is_wanted(queue->node)) {
			node_lock_release(queue->node);
			queue->next_try_ns = clock_now_ns() + HANDOVER_NS;
		}
	}
	g_free(link->data);
	g_queue_delete_link(&queue->claims, link);
	advance(queue);
}

void lease_release(struct lease_table *table, void *owner, uint64_t ticket)
{
	GHashTableIter queues;
	void *value;

	g_hash_table_iter_init(&queues, table->queues_by_uuid);
	while (g_hash_table_iter_next(&queues, NULL, &value)) {
		struct device_queue *queue = value;

		for (GList *link = queue->claims.head; link; link = link->next) {
			const struct claim *claim = link->data;

			if (claim->owner == owner && claim->ticket == ticket) {
				leave_queue(queue, link);
				return;
			}
		}
	}
}
