/* Puts readings of the gauges of a session's devices into its report. */
#pragma once

#include "daemon/user/session/recorder.h"
#include "proto/channel.h"

struct telemetry *telemetry_create(struct event_base *loop, struct channel *client,
				   struct recorder *recorder);
void telemetry_destroy(struct telemetry *telemetry);

/*
 * For a worker of the service. It lives outside its user's cgroup, so it may see devices that are
 * kept from the user, and an agent can name any. Only the driver's word then shows a device's use.
 */
void telemetry_distrust_agents(struct telemetry *telemetry);

/*
 * A process uses the device. Sampling starts with the first. A profile gets only the clocks, as
 * other gauges take the device's counters, and a warning when they are throttled.
 */
void telemetry_add(struct telemetry *telemetry, const struct device *device, pid_t pid,
		   bool is_for_trace);

/* Sends the last readings. Blocks while the driver does, for a second at most. */
void telemetry_conclude(struct telemetry *telemetry);
