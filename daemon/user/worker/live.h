/* A live session's side of the sampling: leases and bursts, for as long as its devices have work.
 */
#pragma once

#include "daemon/user/session/session.h"

struct live *live_create(struct session *session);
void live_destroy(struct live *live);

/* For each device of the session, once. */
void live_add_device(struct live *live, const struct device *device);

/* Learns from any batch which devices the process in this slot uses. */
void live_note_devices(struct live *live, size_t slot, const Acu__TraceBatch *batch);

/* Takes a sound batch whose kernels have their functions. */
void live_add_batch(struct live *live, const Acu__TraceBatch *batch);

/* It has left, so its work is no longer waited for. */
void live_forget_process(struct live *live, size_t slot);

/* Both return false if the ticket is not one of theirs, or if `live` is NULL. */
bool live_on_lease_event(struct live *live, const Acu__LeaseEvent *event);
bool live_on_samples(struct live *live, const Acu__SamplingAnswer *answer);

/* Starts no more bursts. Returns whether the last ones have been read. */
bool live_stop(struct live *live);

/* Records the launches that were held. */
void live_conclude(struct live *live);
