/* What the connections of one session share. */
#pragma once

#include "daemon/user/session/filter_stats.h"
#include "daemon/user/session/recorder.h"
#include "supervisor.pb-c.h"

#define SESSION_MAX_DEVICES 256

struct session {
	struct event_base *loop;
	struct channel *client;
	struct channel *supervisor;
	/* The supervisor is the service's, and not a child of the client. */
	bool is_of_service;
	/* As the worker sees it, and the depth of its pid namespace; see process_read_depth(). */
	pid_t client_pid;
	int client_depth;
	/* NULL until the client has asked for the session. */
	Acu__SessionRequest *request;
	/* What the supervisor lets this session do. Set before the client is heard. */
	Acu__Rights *rights;
	/* From the service, or NULL. The platform's listings point into it. */
	Acu__MachineDevices *machine;
	struct conditions *conditions;
	struct telemetry *telemetry;
	struct platform platform;
	struct recorder *recorder;
	struct filter_stats filter_stats;
	char *counts_path;
	struct spill *spill;
	/* NULL except under application replay. */
	struct runs *runs;
	/* NULL except in a live session. */
	struct live *live;
	/* Launches measured since the program was last started. */
	uint64_t run_launch_count;
	/* Of struct device, by id. */
	GPtrArray *devices;
	/* Of struct peer, by the token that names it in barriers and lease tickets. */
	GHashTable *peers;
	/* Of struct peer_lease, one for each peer. */
	GPtrArray *leases;
	/* The catalogue of counters has been loaded ahead of the first device. */
	bool is_prepared;
	/* acu is stopped, or about to be. */
	bool is_suspended;
	size_t last_token;
	size_t slots_tried;
	struct shutdown *shutdown;
	/* Set if the client is the agent of a monitored process. */
	struct dispatch_counts *dispatch_counts;
};

/* As TELL_CLIENT(). */
#define ASK_SUPERVISOR(session, ...)        \
	channel_send((session)->supervisor, \
		     MESSAGE_OF(Acu__SupervisorRequest, ACU__SUPERVISOR_REQUEST, __VA_ARGS__))
#define ASK_SERVICE(session, ...)                 \
	ASK_SUPERVISOR(session, SERVICE, service, \
		       &(Acu__ServiceRequest)MESSAGE_WITH(ACU__SERVICE_REQUEST, __VA_ARGS__))
#define TELL_AGENT(channel, ...) \
	channel_send(channel, MESSAGE_OF(Acu__WorkerReply, ACU__WORKER_REPLY, __VA_ARGS__))

void session_find_client(struct session *session, int fd);

/* The numbers that acu's user sees for a process of the session, and for any other. 0 for none. */
pid_t session_pid_of_member(const struct session *session, pid_t pid);
pid_t session_pid_of_stranger(const struct session *session, pid_t pid);

/* True if the supervisor has to be asked before this device can be added. */
bool session_needs_inspection(struct session *session, const Acu__DeviceReport *report);

/* Adds and records it if it is new. NULL for an unknown runtime or one device too many. */
const struct device *session_add_device(struct session *session, const Acu__DeviceReport *report,
					const Acu__SamplingAnswer *inspection);
