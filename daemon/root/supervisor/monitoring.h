/*
 * The supervisor's part of monitoring: it keeps every total, so the exporter may die and lose none.
 */
#pragma once

#include "daemon/root/supervisor/requests.h"

/* Serves `listener`, which must outlive it, as must `requests`. The configuration need not. */
struct monitoring *monitoring_create(struct event_base *loop, struct requests *requests,
				     const struct config *config, int listener);
void monitoring_destroy(struct monitoring *monitoring);
