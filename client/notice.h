/* acu's own messages: one line each, on standard error. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "proto/support/macros.h"

enum notice_level {
	NOTICE_PROGRESS,
	NOTICE_WARNING,
	NOTICE_ERROR,
};

/* Sends notices to this stream instead, and errors to both. NULL goes back. */
void notice_redirect(FILE *log);

/* For reading a report again, whose notices have been given. */
void notice_mute(bool mute);

PRINTF_LIKE(2) void notice(enum notice_level level, const char *format, ...);
