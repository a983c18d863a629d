/* Joins one device's bursts of samples to its traced work by time, and records the launches. */
#pragma once

#include "daemon/user/session/session.h"

struct join *join_create(struct session *session, const struct device *device);
void join_destroy(struct join *join);

/*
 * Takes the device's work from a sound batch whose kernels have their functions. Some process has
 * yet to send its work from after `collected_ns`.
 */
void join_add_batch(struct join *join, const Acu__TraceBatch *batch, int64_t collected_ns);

/* False for an answer to READ_BURST that contradicts itself. */
bool join_add_burst(struct join *join, const Acu__SamplingAnswer *answer);

/* Counts a burst that gave nothing. The reason is a clause. */
void join_lose_burst(struct join *join, const char *why);

/* For a process that has gone without sending work that may have run from this time on. */
void join_drop_bursts_from(struct join *join, int64_t from_ns);

/* Whether further bursts would only pile up, as the trace is far behind. */
bool join_is_full(const struct join *join);

/* Once no more will come: records the rest, and says how much the bursts have covered. */
void join_conclude(struct join *join);
