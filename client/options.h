/* The command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum page {
	PAGE_DETAILS,
	PAGE_RAW,
	PAGE_UNSET,
};

enum cache_control {
	CACHE_CONTROL_NONE,
	CACHE_CONTROL_ALL,
};

/* Strings point into argv. A choice is an int that holds its enum. */
struct options {
	bool help;
	bool version;

	/* Every --metrics, in order. */
	GPtrArray *metrics;
	const char *devices;
	bool profile_from_start;
	guint64 replay_window;
	int cache_control;
	int clock_control;

	const char *export_path;
	bool force_overwrite;
	GPtrArray *imports;
	int page;

	/* The target and its arguments, ending with NULL. */
	char **command;
};

/* Call options_finish() whether or not it succeeds. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_finish(struct options *options);
