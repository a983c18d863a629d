/* What the handlers of an agent's messages share. Each returns a negative errno for what no agent
 * sends. */
#pragma once

#include "daemon/user/passes/source_values.h"
#include "daemon/user/passes/window.h"
#include "daemon/user/worker/peer_lease.h"
#include "daemon/user/worker/relay.h"

/* How far the agent has come. */
enum phase {
	AWAITING_HELLO,
	PROFILING,
	/* Until it says that its trace is complete, when it is PROFILING again. */
	TRACING,
};

struct peer {
	struct session *session;
	struct channel *channel;
	size_t token;
	/* As the worker sees it, or 0, and as acu does. */
	pid_t pid, shown_pid;
	/* The last that it named for process counters, as it and as the worker see it. */
	pid_t own_thread, thread;
	int pidfd;
	struct event *death;
	struct event *preparation;
	const struct backend_setup *usable;
	enum phase phase;
	/* Set after its hello. */
	struct process_flags *flags;
	/* A negative errno if the worker ends the connection for what it was sent. */
	int error;
	/* The device whose plan the agent waits for. */
	const struct device *unplanned;
	/* Before that, its report, while the supervisor inspects it. */
	Acu__DeviceReport *inspected;
	struct peer_lease lease;
	bool has_queued;
	struct relay relay;
	struct intake intake;
	/* Of Acu__Function and of Acu__RangeList, by the agent's own numbers. */
	GPtrArray *functions;
	GPtrArray *range_lists;
	struct source_ids source_ids;
	struct window window;
	/* Of Acu__Launch, by begun_id: timed launches that have no result yet. */
	GTree *begun_launches;
	/* NULL if the session has none. */
	struct launch_buffer *launch_buffer;
	unsigned received_buffers;
	uint32_t outstanding;
	/* That the client has yet to pass, and whether the agent waits for the last of them. */
	unsigned barriers;
	bool awaits_barrier;
};

static inline int peer_refuse(struct peer *peer, const char *why)
{
	return TELL_AGENT(peer->channel, REFUSAL, refusal, (char *)why);
}

static inline int peer_acknowledge(struct peer *peer)
{
	Acu__Ack ack = ACU__ACK__INIT;

	ack.must_yield = peer->session->is_suspended;
	ack.lease_wanted = ack.must_yield || peer->lease.phase == LEASE_WANTED ||
			   peer->lease.phase == LEASE_FORFEIT;
	ack.counter_keeper = peer->lease.counter_keeper;
	return TELL_AGENT(peer->channel, ACK, ack, &ack);
}

static inline int peer_acknowledge_when_stored(struct peer *peer)
{
	Acu__Barrier barrier = ACU__BARRIER__INIT;

	peer->barriers++;
	peer->awaits_barrier = true;
	barrier.token = peer->token;
	barrier.launch_count = peer->session->run_launch_count;
	return TELL_CLIENT(peer->session, BARRIER, barrier, &barrier);
}

static inline struct peer *peer_find(const struct session *session, size_t token)
{
	return g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(token));
}
