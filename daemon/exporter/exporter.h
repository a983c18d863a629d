/* The unprivileged process that answers Prometheus. It reads gauges, and asks the monitor for the
 * rest. */
#pragma once

/* The listening socket follows the monitor's line. Returns an exit status. */
int exporter_run(int interval_seconds);
