/* Where pages and notices go: the standard streams, or the files that options name. */
#pragma once

#include <stdio.h>

#include "client/base/output_file.h"
#include "client/cli/options.h"

enum stream_kind {
	STREAM_CSV,
	STREAM_HTML,
	STREAM_TIMELINE,
	STREAM_LOG,
	STREAM_COUNT
};

struct streams {
	const struct options *options;
	struct output_file files[STREAM_COUNT];
	/* NULL for those that have not been begun. */
	FILE *open[STREAM_COUNT];
	/* Set by streams_begin(). */
	FILE *page;
};

void streams_init(struct streams *streams, const struct options *options);

/* Claims the files, and changes nothing in them yet. `pid` is for %p. */
bool streams_claim(struct streams *streams, pid_t pid, GError **error);

/* Fails if one of them is this file. */
bool streams_check_distinct(const struct streams *streams, const struct output_file *file,
			    GError **error);

/* Empties the log and starts to use it. */
void streams_begin_log(struct streams *streams);

/* The same for the log and the page, unless that has been done. */
void streams_begin(struct streams *streams);

/* The same for one of them, once there is something to write. NULL if it was not claimed. */
FILE *streams_begin_file(struct streams *streams, enum stream_kind kind);

/* False if some of the output could not be written. */
bool streams_finish(struct streams *streams, GError **error);
