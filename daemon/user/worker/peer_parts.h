/* What the files of a peer share. A handler returns a negative errno for what no agent sends. */
#pragma once

#include "daemon/user/passes/process_counters.h"
#include "daemon/user/passes/source_values.h"
#include "daemon/user/passes/window.h"
#include "daemon/user/worker/peer.h"
#include "daemon/user/worker/relay.h"
#include "proto/message.h"

struct peer {
	struct session *session;
	struct channel *channel;
	size_t token;
	pid_t pid;
	int pidfd;
	struct event *death;
	bool is_introduced;
	/* Set once it is introduced. */
	struct process_flags *flags;
	/* A negative errno if the worker ends the connection for what it was sent. */
	int error;
	/* It has not said that its trace is complete. */
	bool is_tracing;
	/* The device whose plan the agent waits for. */
	const struct device *unplanned;
	/* Before that, its report, while the supervisor inspects it. */
	Acu__DeviceReport *inspected;
	const struct device *leased;
	struct relay relay;
	struct intake intake;
	/* Of Acu__Function and of Acu__RangeList, by the agent's own numbers. */
	GPtrArray *functions;
	GPtrArray *range_lists;
	struct source_ids source_ids;
	struct window window;
	/* Evaluates the window between messages, while the agent makes its source passes. */
	struct event *head_start;
	struct process_counters process_counters;
	uint32_t outstanding;
	bool has_lease_ticket;
	bool holds_lease;
	bool lease_wanted;
	/* The agent believes that it holds the lease, but it expired or went during a hang. */
	bool is_lease_forfeit;
};

/* peer.c */
int peer_reply(struct peer *peer, Acu__WorkerReply message);
int peer_refuse(struct peer *peer, const char *why);
int peer_acknowledge(struct peer *peer);
int peer_acknowledge_when_stored(struct peer *peer);

/* peer_devices.c */
int peer_on_device(struct peer *peer, const Acu__DeviceReport *report);

/* peer_launches.c */
int peer_on_function(struct peer *peer, const Acu__FunctionName *name);
int peer_on_batch(struct peer *peer, const Acu__LaunchBatch *batch);
int peer_on_window_launch(struct peer *peer, const Acu__Launch *launch);
int peer_on_source_values(struct peer *peer, const Acu__SourceValues *values);
void peer_take_head_start(int fd, short events, void *data);
int peer_on_durations_check(struct peer *peer);
int peer_on_host_access_check(struct peer *peer);
int peer_on_process_counters_start(struct peer *peer, const Acu__ProcessCountersStart *start);
int peer_on_process_counters_end(struct peer *peer, const Acu__Launch *launch);

/* peer_lease.c */
int peer_request_lease(struct peer *peer, uint32_t device_id);
int peer_release_lease(struct peer *peer);
int peer_on_hang(struct peer *peer, const Acu__Hang *hang);
