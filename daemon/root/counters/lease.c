#include "daemon/root/counters/lease.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/node_lock.h"
#include "daemon/base/process.h"
#include "daemon/root/log.h"
#include "proto/support/clock.h"

#define POLL_US 10000
/* Long enough for another daemon's poll to take the turn that we just gave up. */
#define HANDOVER_NS (3 * NS_PER_US * POLL_US)
/* A standby claim lasts for months, and must cost an idle machine next to nothing. */
#define STANDBY_POLL_US 100000
/* A session often asks again at once, and a dead one is slow to let go of the counters. */
#define STANDBY_DELAY_NS (400 * NS_PER_MS)
/* A holder may be stopped for a moment, as under strace, or until its acu has heard of Ctrl-Z. */
#define STOP_PATIENCE_NS (500 * NS_PER_MS)
#define STOP_CHECK_NS (50 * NS_PER_MS)

struct device_queue {
	struct lease_table *table;
	char *uuid;
	GQueue claims;
	GQueue forfeits;
	/* Whose busy keeper other users wait for, or UID_UNKNOWN; and whether another daemon has
	 * it. */
	uid_t busy_user;
	bool is_busy_elsewhere;
	/* When the holder, ours or another daemon's, was last checked, and since when it is
	 * stopped. */
	int64_t checked_ns, stopped_ns;
	int node;
	int64_t next_try_ns;
	/* Since when another process has kept the node's lock from us, or 0. */
	int64_t blocked_ns;
	/* No standby claim is served before. */
	int64_t quiet_ns;
	struct event *poll;
};

struct lease_table {
	struct event_base *loop;
	const struct lease_policy *policy;
	/* An empty queue is soon dropped, so an idle service keeps no device open. */
	GPtrArray *queues;
	/* The UUIDs whose node's lock is not waited for, until it is found free. */
	GHashTable *overruled;
};

static void tell(const struct device_queue *queue, struct lease_claim *claim,
		 Acu__LeaseEvent__State state)
{
	if (claim->told == state)
		return;
	if (claim->standby)
		claim->standby->notify(claim->owner, state);
	else
		queue->table->policy->notify(claim, state);
	claim->told = state;
}

static bool is_stopped(const struct device_queue *queue, const struct lease_claim *claim)
{
	const struct lease_policy *policy = queue->table->policy;

	return !claim->standby && policy->is_stopped && policy->is_stopped(claim);
}

/* `holder` is NULL for another daemon's. Call it at each poll while someone waits. */
static bool stays_stopped(struct device_queue *queue, const struct lease_claim *holder, int64_t now)
{
	if (now - queue->checked_ns >= STOP_CHECK_NS) {
		bool has_gap = now - queue->checked_ns > STOP_PATIENCE_NS;

		queue->checked_ns = now;
		if (!(holder ? is_stopped(queue, holder)
			     : process_is_halted(node_lock_find_process(queue->node, NODE_HOLDER))))
			queue->stopped_ns = 0;
		else if (!queue->stopped_ns || has_gap)
			queue->stopped_ns = now;
	}
	return queue->stopped_ns && queue->checked_ns - queue->stopped_ns >= STOP_PATIENCE_NS;
}

static void tell_with_keeper(const struct device_queue *queue, struct lease_claim *claim,
			     Acu__LeaseEvent__State state)
{
	const struct lease_claim *ours = g_queue_peek_tail((GQueue *)&queue->forfeits);
	pid_t foreign = ours ? 0 : node_lock_find_process(queue->node, NODE_KEEPER);
	Acu__CounterKeeper keeper = ACU__COUNTER_KEEPER__INIT;

	if (ours) {
		keeper.pid = ours->pid;
		keeper.uid = ours->user;
		keeper.is_stopped = is_stopped(queue, ours);
	} else if ((keeper.pid = foreign) ||
		   (keeper.pid = node_lock_find_process(queue->node, NODE_HOLDER))) {
		keeper.uid = process_read_uid((pid_t)keeper.pid);
		keeper.is_stopped = process_is_halted((pid_t)keeper.pid);
	}
	claim->keeper = ours || foreign || keeper.is_stopped ? &keeper : NULL;
	tell(queue, claim, state);
	claim->keeper = NULL;
}

static void send_to_back(GQueue *claims, uid_t user)
{
	GList *link = claims->head;

	for (guint left = claims->length; left; left--) {
		GList *next = link->next;

		if (((struct lease_claim *)link->data)->user == user) {
			g_queue_unlink(claims, link);
			g_queue_push_tail_link(claims, link);
		}
		link = next;
	}
}

static void end_turn(struct device_queue *queue, struct lease_claim *claim)
{
	claim->is_held = false;
	node_lock_show_process(queue->node, NODE_HOLDER, claim->pid, false);
	if (!claim->standby) {
		queue->table->policy->on_hold(claim);
		send_to_back(&queue->claims, claim->user);
		queue->quiet_ns = clock_now_ns() + STANDBY_DELAY_NS;
	}

	bool is_wanted = node_lock_is_wanted(queue->node);
	if (is_wanted || claim->standby)
		node_lock_release(queue->node);
	if (is_wanted)
		queue->next_try_ns = clock_now_ns() + HANDOVER_NS;
}

static void set_busy(const struct device_queue *queue, struct lease_claim *claim, bool is_busy)
{
	claim->is_busy = is_busy;
	claim->deadline_ns = INT64_MAX;
	node_lock_show_process(queue->node, NODE_BUSY_KEEPER, claim->pid, is_busy);
}

static void drop(struct device_queue *queue, struct lease_claim *claim)
{
	if (claim->is_busy && node_lock_is_wanted(queue->node))
		queue->next_try_ns = clock_now_ns() + HANDOVER_NS;
	if (claim->is_busy)
		set_busy(queue, claim, false);
	if (claim->is_held)
		end_turn(queue, claim);
	if (claim->is_forfeit)
		node_lock_show_process(queue->node, NODE_KEEPER, claim->pid, false);
	g_queue_remove(claim->is_forfeit ? &queue->forfeits : &queue->claims, claim);
	g_free(claim);
}

static void take_away(struct device_queue *queue, struct lease_claim *claim)
{
	claim->is_forfeit = true;
	g_queue_remove(&queue->claims, claim);
	g_queue_push_tail(&queue->forfeits, claim);
	node_lock_show_process(queue->node, NODE_KEEPER, claim->pid, true);
	tell_with_keeper(queue, claim, ACU__LEASE_EVENT__STATE__EXPIRED);
	end_turn(queue, claim);
}

static void drop_overdue(struct device_queue *queue, int64_t now)
{
	g_autoptr(GList) claims = g_list_copy(queue->claims.head);

	for (GList *link = claims; link; link = link->next) {
		struct lease_claim *claim = link->data;

		if (now < claim->deadline_ns)
			continue;
		if (claim->is_held) {
			take_away(queue, claim);
		} else {
			tell(queue, claim, ACU__LEASE_EVENT__STATE__TIMED_OUT);
			drop(queue, claim);
		}
	}
}

static bool waits_for_keeper(const struct device_queue *queue, const struct lease_claim *claim)
{
	return queue->busy_user != UID_UNKNOWN && claim->user != queue->busy_user &&
	       !claim->standby;
}

static bool is_keeper_awaited(const struct device_queue *queue, const struct lease_claim *keeper)
{
	for (const GList *link = queue->claims.head; link; link = link->next) {
		const struct lease_claim *claim = link->data;

		if (!claim->standby && claim->user != keeper->user)
			return true;
	}
	return node_lock_is_wanted(queue->node);
}

/* A busy keeper has as long as a holder, once someone waits. Nobody waits for a stopped one. */
static void find_busy_keeper(struct device_queue *queue, int64_t now)
{
	pid_t foreign = node_lock_find_process(queue->node, NODE_BUSY_KEEPER);

	queue->is_busy_elsewhere = foreign && !process_is_halted(foreign);
	queue->busy_user = queue->is_busy_elsewhere ? process_read_uid(foreign) : UID_UNKNOWN;
	for (GList *link = queue->forfeits.head; link; link = link->next) {
		struct lease_claim *keeper = link->data;

		if (!keeper->is_busy)
			continue;
		keeper->deadline_ns = is_keeper_awaited(queue, keeper)
					      ? MIN(keeper->deadline_ns,
						    now + queue->table->policy->hold_ms * NS_PER_MS)
					      : INT64_MAX;
		if (now >= keeper->deadline_ns) {
			set_busy(queue, keeper, false);
		} else if (!is_stopped(queue, keeper)) {
			queue->busy_user = keeper->user;
			queue->is_busy_elsewhere = false;
		}
	}
}

static bool claim_node(struct device_queue *queue, const struct lease_claim *head, int64_t now)
{
	const struct lease_table *table = queue->table;

	if (waits_for_keeper(queue, head)) {
		node_lock_wait(queue->node);
		/* Anyone can show a keeper, so another daemon's is waited for as its lock is. */
		if (!queue->is_busy_elsewhere)
			return false;
	} else if (node_lock_try(queue->node)) {
		queue->blocked_ns = 0;
		g_hash_table_remove(table->overruled, queue->uuid);
		return true;
	}
	if (!queue->blocked_ns)
		queue->blocked_ns = now;
	if (table->policy->overrules_node_lock &&
	    now - queue->blocked_ns >= table->policy->hold_ms * NS_PER_MS &&
	    g_hash_table_add(table->overruled, g_strdup(queue->uuid)))
		log_line(LOG_WARNING,
			 "a process has locked the node of %s for lease-seconds; leases no longer "
			 "wait for it",
			 queue->uuid);
	return g_hash_table_contains(table->overruled, queue->uuid) ||
	       stays_stopped(queue, NULL, now);
}

static bool claim_node_as_standby(struct device_queue *queue, int64_t now)
{
	queue->blocked_ns = 0;
	if (now < queue->quiet_ns) {
		node_lock_release(queue->node);
		return false;
	}
	if (node_lock_try_as_standby(queue->node))
		return true;
	queue->quiet_ns = now + STANDBY_DELAY_NS;
	return false;
}

static int precedence_of(const struct device_queue *queue, const struct lease_claim *claim)
{
	return claim->is_held ? 0 : claim->standby ? 2 : waits_for_keeper(queue, claim);
}

static gint compare_precedence(const void *first, const void *second, void *queue)
{
	return precedence_of(queue, first) - precedence_of(queue, second);
}

static bool has_waiters(const struct device_queue *queue)
{
	const struct lease_claim *next = g_queue_peek_nth((GQueue *)&queue->claims, 1);

	return (next && !next->standby) || node_lock_is_wanted(queue->node);
}

static void serve_head(struct device_queue *queue, struct lease_claim *head, int64_t now)
{
	const struct lease_policy *policy = queue->table->policy;

	if (!head->is_held && now >= queue->next_try_ns &&
	    (head->standby ? claim_node_as_standby(queue, now) : claim_node(queue, head, now))) {
		head->is_held = true;
		head->waited_ns = now - head->since_ns;
		head->since_ns = now;
		head->deadline_ns = INT64_MAX;
		if (!head->standby)
			policy->on_hold(head);
		tell_with_keeper(queue, head, ACU__LEASE_EVENT__STATE__GRANTED);
		node_lock_show_process(queue->node, NODE_HOLDER, head->pid, true);
		queue->stopped_ns = 0;
	}
	if (!head->is_held)
		return;
	if (has_waiters(queue)) {
		head->deadline_ns = MIN(
			head->deadline_ns,
			stays_stopped(queue, head, now) ? now : now + policy->hold_ms * NS_PER_MS);
		tell(queue, head, ACU__LEASE_EVENT__STATE__WANTED);
	} else {
		head->deadline_ns = INT64_MAX;
	}
}

static void advance(struct device_queue *queue)
{
	find_busy_keeper(queue, clock_now_ns());
	/* The sort is stable. */
	g_queue_sort(&queue->claims, compare_precedence, queue);

	struct lease_claim *head = g_queue_peek_head(&queue->claims);
	if (head)
		serve_head(queue, head, clock_now_ns());
	else
		node_lock_release(queue->node);

	/* Nobody is told QUEUED while only monitoring is ahead, as that leaves at once. */
	bool is_brief =
		head && (head->standby ? head->is_held : node_lock_has_standby(queue->node));
	for (GList *link = queue->claims.head; link && !is_brief; link = link->next)
		if (!((struct lease_claim *)link->data)->is_held)
			tell(queue, link->data, ACU__LEASE_EVENT__STATE__QUEUED);
	if (evtimer_pending(queue->poll, NULL))
		return;

	bool is_quiet = head ? head->standby != NULL : queue->forfeits.length;
	/* On a common beat, so that many devices cost one wake-up. */
	long standby_us = STANDBY_POLL_US - clock_now_ns() / NS_PER_US % STANDBY_POLL_US;
	evtimer_add(queue->poll, &(struct timeval){ .tv_usec = is_quiet ? standby_us : POLL_US });
}

static void on_poll(int fd, short events, void *data)
{
	struct device_queue *queue = data;
	int64_t now = clock_now_ns();
	(void)fd, (void)events;

	drop_overdue(queue, now);
	if (queue->claims.length || queue->forfeits.length || now < queue->next_try_ns)
		advance(queue);
	else
		g_ptr_array_remove(queue->table->queues, queue);
}

static struct device_queue *queue_create(struct lease_table *table, const struct lease_claim *first)
{
	struct device_queue *queue = g_new0(struct device_queue, 1);
	g_autofree char *node =
		first->standby ? g_strdup(first->standby->node) : table->policy->find_node(first);

	queue->table = table;
	queue->uuid = g_strdup(first->uuid);
	queue->node = node_lock_open(node);
	queue->poll = evtimer_new(table->loop, on_poll, queue);
	g_ptr_array_add(table->queues, queue);
	return queue;
}

static void queue_destroy(void *data)
{
	struct device_queue *queue = data;

	g_queue_clear_full(&queue->claims, g_free);
	g_queue_clear_full(&queue->forfeits, g_free);
	if (queue->node >= 0)
		close(queue->node);
	event_free(queue->poll);
	g_free(queue->uuid);
	g_free(queue);
}

struct lease_table *lease_table_create(struct event_base *loop, const struct lease_policy *policy)
{
	struct lease_table *table = g_new(struct lease_table, 1);

	table->loop = loop;
	table->policy = policy;
	table->queues = g_ptr_array_new_with_free_func(queue_destroy);
	table->overruled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return table;
}

void lease_table_destroy(struct lease_table *table)
{
	g_ptr_array_unref(table->queues);
	g_hash_table_unref(table->overruled);
	g_free(table);
}

GPtrArray *lease_table_claims(const struct lease_table *table)
{
	GPtrArray *claims = g_ptr_array_new();

	for (guint i = 0; i < table->queues->len; i++) {
		const struct device_queue *queue = table->queues->pdata[i];

		for (const GList *link = queue->forfeits.head; link; link = link->next)
			g_ptr_array_add(claims, link->data);
		for (const GList *link = queue->claims.head; link; link = link->next)
			if (!((const struct lease_claim *)link->data)->standby)
				g_ptr_array_add(claims, link->data);
	}
	return claims;
}

static int check_limits(const struct lease_table *table, const struct lease_claim *request)
{
	g_autoptr(GPtrArray) claims = lease_table_claims(table);
	unsigned own = 0, other_devices = 0;
	const char *last_uuid = NULL;

	for (guint i = 0; i < claims->len; i++) {
		const struct lease_claim *claim = claims->pdata[i];

		if (claim->user != request->user)
			continue;
		if (claim->owner == request->owner && claim->ticket == request->ticket)
			return -EEXIST;
		own++;
		other_devices +=
			claim->uuid != last_uuid && !g_str_equal(claim->uuid, request->uuid);
		last_uuid = claim->uuid;
	}
	return own < LEASE_MAX_CLAIMS_PER_USER && other_devices < LEASE_MAX_DEVICES_PER_USER
		       ? 0
		       : -ENOSPC;
}

static gboolean serves(const void *queue, const void *uuid)
{
	return g_str_equal(((const struct device_queue *)queue)->uuid, uuid);
}

int lease_acquire(struct lease_table *table, const struct lease_claim *request)
{
	int refusal = request->standby ? 0 : check_limits(table, request);
	int64_t now = clock_now_ns();
	guint index;

	if (refusal)
		return refusal;

	struct device_queue *queue =
		g_ptr_array_find_with_equal_func(table->queues, request->uuid, serves, &index)
			? table->queues->pdata[index]
			: queue_create(table, request);
	struct lease_claim *claim = g_memdup2(request, sizeof(*request));
	claim->uuid = queue->uuid;
	claim->since_ns = now;
	claim->deadline_ns =
		request->standby ? INT64_MAX : now + table->policy->wait_ms * NS_PER_MS;
	g_queue_push_tail(&queue->claims, claim);
	advance(queue);
	return 0;
}

void lease_release(struct lease_table *table, const void *owner, uint64_t ticket)
{
	for (guint i = 0; i < table->queues->len; i++) {
		struct device_queue *queue = table->queues->pdata[i];
		g_autoptr(GList) claims = g_list_concat(g_list_copy(queue->claims.head),
							g_list_copy(queue->forfeits.head));
		guint length = queue->claims.length;

		for (GList *link = claims; link; link = link->next) {
			struct lease_claim *claim = link->data;

			if (claim->owner == owner &&
			    (ticket == LEASE_ALL_TICKETS || claim->ticket == ticket))
				drop(queue, claim);
		}
		if (queue->claims.length < length)
			advance(queue);
	}
}

void lease_forfeit(struct lease_table *table, const void *owner, uint64_t ticket)
{
	for (guint i = 0; i < table->queues->len; i++) {
		struct device_queue *queue = table->queues->pdata[i];
		struct lease_claim *head = g_queue_peek_head(&queue->claims);

		if (!head || !head->is_held || head->owner != owner || head->ticket != ticket)
			continue;
		head->told = ACU__LEASE_EVENT__STATE__EXPIRED;
		set_busy(queue, head, true);
		take_away(queue, head);
		advance(queue);
	}
}
