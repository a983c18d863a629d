/* Each device's gauges, read at a fixed pace: no scrape waits for the driver or sees more. */
#pragma once

#include <event2/event.h>
#include <glib.h>

/* It lasts as long as the process. */
struct device_metrics *device_metrics_create(struct event_base *loop, unsigned interval_seconds);

void device_metrics_write(struct device_metrics *metrics, GString *page);
