/* Where a report is read from: a path, or a file that is open already. */
#pragma once

#include "client/report/report.h"

#define PROFILE_IS_NO_TRACE "%s holds a profile, not a trace. Record one with --trace."

struct report_source {
	/* Must be seekable. NULL to have `path` opened in its turn: a job may have thousands. */
	FILE *file;
	/* For notices. NULL for a session's own report, whose notes have been shown already. */
	const char *name;
	char *path;
};

enum report_kind {
	REPORT_KIND_UNKNOWN,
	REPORT_KIND_PROFILE,
	REPORT_KIND_TRACE,
	/* It is read as a profile, unless a trace is asked for. */
	REPORT_KIND_LIVE
};

/* Of struct report_source, for g_array_unref(). What is not a report gets an error line. */
GArray *report_sources_find(const GPtrArray *names);

/* Returns the file at its start, or NULL. The error does not repeat the file's name. */
FILE *report_source_open(const struct report_source *source, GError **error);
void report_source_close(const struct report_source *source, FILE *file);

/* For report_close(), which closes the file too. NULL after an error line. */
struct report *report_source_read(const struct report_source *source);

/* What another command can import, or NULL if the report is not kept. */
const char *report_source_location(const struct report_source *source);

/* By its first records. */
enum report_kind report_kind_of(const struct report_source *source);
