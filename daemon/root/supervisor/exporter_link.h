/* The supervisor's line to the exporter, which it trusts no more than a worker, and keeps alive. */
#pragma once

#include "proto/channel.h"

/* Sends one Snapshot. */
typedef void (*scrape_fn)(void *owner, struct channel *exporter);

/* `listener` must outlive it. */
struct exporter_link *exporter_link_create(struct event_base *loop, int listener,
					   unsigned interval_seconds, scrape_fn send_scrape,
					   void *owner);
void exporter_link_destroy(struct exporter_link *link);
