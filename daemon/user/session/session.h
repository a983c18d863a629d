/* What the connections of one session share. */
#pragma once

#include "daemon/user/session/filter_stats.h"
#include "daemon/user/session/recorder.h"

#define SESSION_MAX_DEVICES 256

struct session {
	struct event_base *loop;
	struct channel *client;
	struct channel *supervisor;
	/* NULL until the client has asked for the session. */
	Acu__SessionRequest *request;
	/* What the supervisor lets this session do. Set before the client is heard. */
	Acu__Rights *rights;
	struct conditions *conditions;
	struct telemetry *telemetry;
	struct platform platform;
	struct recorder *recorder;
	struct filter_stats filter_stats;
	char *counts_path;
	struct spill *spill;
	/* NULL except under application replay. */
	struct runs *runs;
	/* Launches measured since the program was last started. */
	uint64_t run_launch_count;
	/* Of struct device, by id. */
	GPtrArray *devices;
	/* Of struct peer, by the token that names it in barriers and lease tickets. */
	GHashTable *peers;
	size_t last_token;
	size_t slots_tried;
	struct shutdown *shutdown;
	/* Set if the client is the agent of a monitored process. */
	struct dispatch_counts *dispatch_counts;
};

/* These return a negative errno if the message cannot be sent. */
int session_tell_client(const struct session *session, Acu__SessionMessage message);
int session_refuse(const struct session *session, const GError *error);
