/* A file that acu is to write. It is claimed before the target starts, and emptied only after. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct output_request {
	/* With the macros %p, %h, %i, %q{VARIABLE} and %%. */
	const char *name;
	bool is_report;
	bool may_overwrite;
	pid_t pid;
	/* Other ranks may have been given the same name, which rank 0 keeps. */
	unsigned rank;
};

struct output_file {
	int fd;
	/* NULL for a nameless file. */
	char *path;
	bool is_new;
};

#define OUTPUT_FILE_NONE ((struct output_file){ .fd = -1 })

/* After either of these, call output_file_close() whether or not it succeeds. */
bool output_file_open(struct output_file *file, const struct output_request *request,
		      GError **error);
bool output_file_open_nameless(struct output_file *file, GError **error);

/* The folder that a report of this name will be in, for g_free(). "." for NULL. */
char *output_file_folder_of(const char *name);

/* Fails if both are one regular file, by whatever names. Either may be unopened. */
bool output_file_check_distinct(const struct output_file *a, const struct output_file *b,
				GError **error);

/* Returns 0 or an errno. */
int output_file_empty(struct output_file *file);

/* Removes the file if we made it and never emptied it. */
void output_file_close(struct output_file *file);
