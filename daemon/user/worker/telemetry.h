/* Puts readings of the gauges of a session's devices into its report. */
#pragma once

#include "daemon/user/session/session.h"

struct telemetry *telemetry_create(struct session *session);
void telemetry_destroy(struct telemetry *telemetry);

/*
 * A process uses the device. Sampling starts with the first. A profile gets only the clocks, as
 * other gauges take the device's counters, and a warning when they are throttled.
 */
void telemetry_add(struct telemetry *telemetry, const struct device *device, pid_t pid);

/* Sends the last readings. Blocks while the driver does, for a second at most. */
void telemetry_conclude(struct telemetry *telemetry);
