/* The monitor's line to the exporter, which it trusts no more than a worker, and keeps alive. */
#pragma once

#include "proto/channel.h"

/* Sends one Snapshot. */
typedef void (*snapshot_fn)(void *owner, struct channel *exporter);

/* `listener` must outlive it. */
struct exporter_link *exporter_link_create(struct event_base *loop, int listener,
					   unsigned interval_seconds, snapshot_fn send_snapshot,
					   void *owner);
void exporter_link_destroy(struct exporter_link *link);
