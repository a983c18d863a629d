/* acu's own messages: one line each, on standard error. */
#pragma once

#include "proto/support/macros.h"

enum notice_level {
	NOTICE_PROGRESS,
	NOTICE_WARNING,
	NOTICE_ERROR,
};

PRINTF_LIKE(2) void notice(enum notice_level level, const char *format, ...);
