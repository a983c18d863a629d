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

/*
 * Between these two, notice() never waits for a reader, and nothing else may use its streams or
 * standard output. The second waits until all is written.
 */
void notice_begin_queueing(void);
void notice_end_queueing(void);

/* Puts the notices so far before the program's next output, unless their reader is behind. */
void notice_catch_up(void);

/*
 * Scripts take any line that has a metric's name for its value. So beside a page, other lines have
 * such names in capitals, which --metrics takes too. For g_free(); NULL stays NULL.
 */
char *notice_mask_metrics(const char *text);

/* A warning that is masked so. */
PRINTF_LIKE(1) void notice_about_metrics(const char *format, ...);

PRINTF_LIKE(2) void notice(enum notice_level level, const char *format, ...);
