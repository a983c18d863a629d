/*
 * The unprivileged process that answers Prometheus. It reads gauges, and asks the supervisor for
 * the rest.
 */
#pragma once

/* The listening socket follows the supervisor's line. Returns an exit status. */
int exporter_run(int interval_seconds);
