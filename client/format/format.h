/* How values and launch shapes are written, the same in every locale and on every page. */
#pragma once

#include <float.h>

#include "client/report/report.h"

#define FORMATTED_BYTES (DBL_MAX_10_EXP + 8)
/* Of what stands beneath a launch's heading. */
#define INDENT "    "

/* Returns `text`. Cycles and whole counts have no decimals; times, rates and shares have two. */
char *format_value(const struct metric_value *value, char text[FORMATTED_BYTES]);

/* Returns `text`, with every digit. */
char *format_count(uint64_t count, char text[FORMATTED_BYTES]);

/* Zeroes fill it up to `fewest_digits`, which is at most 20. */
void format_append_count(GString *text, uint64_t count, int fewest_digits);

/* A line beneath a launch's heading, unless `content` is NULL or empty. */
void format_append_line(GString *text, const char *caption, const char *content);

/* Returns `text`: "(128,1,1)", or "(?,?,?)" where there is no shape or it is not known. */
char *format_shape(const uint64_t *extents, size_t count, char text[FORMATTED_BYTES]);

/* "kernel", "graph" or "range". */
const char *format_unit(Acu__Unit unit);

/* Returns `text`: "graph of 3 kernels", or "" for a kernel. */
char *format_workload(Acu__Unit unit, uint32_t kernel_count, char text[FORMATTED_BYTES]);

/* Returns `text`: which launches the values were built from, or "" if only this one. */
char *format_sources(const Acu__Kernel *kernel, char text[FORMATTED_BYTES]);

/* Whose work the values may include, or "" if only the launch's own. */
const char *format_sharing(const Acu__Kernel *kernel);

/* "job 12.0" or "pod train-3", for g_free(); NULL outside any. */
char *format_job(const Acu__Job *job);

/* Returns `text`: "3 of 8", "3" where the job's size is unknown, or "" for NULL. */
char *format_rank(const Acu__Rank *rank, char text[FORMATTED_BYTES]);

/* Returns `text`: "1.25 ms", in the unit that suits it, or "-" for NaN. */
char *format_time(double nanoseconds, char text[FORMATTED_BYTES]);

/* The same for "12.50%". */
char *format_share(double share, char text[FORMATTED_BYTES]);

/* These two last until the end of the block. The second gives "12%", or "0.4%" below 10. */
#define TIME_TEXT(nanoseconds) format_time(nanoseconds, (char[FORMATTED_BYTES]){ 0 })
#define SHARE_TEXT(part, whole) \
	format_rough_share(100 * (part) / (whole), (char[FORMATTED_BYTES]){ 0 })
char *format_rough_share(double share, char text[FORMATTED_BYTES]);

/* The columns that a text takes on a terminal, once it is printable. */
size_t format_width(const char *text);
/* Makes it printable, and puts "..." for its middle if it would take more columns. For g_free(). */
char *format_cut(const char *text, size_t columns);

/* Adds a word to a shell command, in quotes if it needs them. */
void format_append_word(GString *command, const char *word);
