/* The service's log: the journal under systemd, and otherwise standard error. */
#pragma once

#include <glib.h>
#include <syslog.h>

#include "proto/support/macros.h"

/* Longer lines are cut. */
#define LOG_LINE_MAX_BYTES 1024

/* Until this is called nothing is logged, since an embedded acud shares its user's terminal. */
void log_open(void);

/* Control characters and invalid UTF-8 are escaped, so that no text can forge a line. */
PRINTF_LIKE(2) void log_line(int priority, const char *format, ...);
