/*
 * The metrics that come from the supervisor: hardware counters, dispatches, and acud's own state.
 */
#pragma once

#include <glib.h>

#include "monitoring.pb-c.h"

void service_metrics_write(const Acu__Scrape *scrape, GString *page);
