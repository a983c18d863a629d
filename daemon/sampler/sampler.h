/* The privileged process that reads one device's counters for the monitor. */
#pragma once

#define SAMPLER_MONITOR_FD 3

/* Returns an exit status. */
int sampler_run(const char *uuid);
