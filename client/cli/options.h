/* The command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/manual/option.h"

/* In the order of Acu__Settings__ReplayMode. */
#define REPLAY_MODE_NAMES "kernel|application|range|app-range|rotate"

#define REPLAY_HOST_MIB_UNSET G_MAXUINT64

enum page {
	PAGE_DETAILS,
	PAGE_RAW,
	PAGE_SOURCE,
	PAGE_SUMMARY,
	PAGE_TRACE,
	PAGE_OVERVIEW,
	PAGE_SERIES,
	PAGE_UNSET
};
enum grouping {
	GROUPING_KERNEL,
	GROUPING_OPERATOR,
	GROUPING_MODULE,
	GROUPING_LINE,
	GROUPING_RANGE,
	GROUPING_COUNT
};
/* The others are the option's numbers. */
enum sampling_interval {
	SAMPLING_INTERVAL_AUTO = 10,
	SAMPLING_INTERVAL_UNSET
};
/* In profiles they are recorded unless refused, and in traces if asked for. */
enum callers_choice {
	CALLERS_AUTO,
	CALLERS_YES,
	CALLERS_NO
};
enum clock_control {
	CLOCK_CONTROL_NONE,
	CLOCK_CONTROL_BASE,
	CLOCK_CONTROL_RESET
};
enum summary_kind {
	SUMMARY_NONE,
	SUMMARY_PER_KERNEL,
	SUMMARY_RANKS
};

/*
 * Strings point into argv. A choice is an int that holds its enum, or whether the second of two
 * values was chosen. A list has the value of each time that its option was given.
 */
struct options {
	GPtrArray *sets;
	GPtrArray *sections;
	GPtrArray *metrics;
	GPtrArray *section_folders;
	GPtrArray *recursive_section_folders;

	const char *devices;
	const char *kernel_name;
	const char *kernel_id;
	const char *operator_name;
	const char *module;
	guint64 launch_count;
	guint64 launch_skip;
	guint64 launch_skip_before_match;
	guint64 samples_per_kernel;
	guint64 launch_last;
	const char *time_budget;
	GPtrArray *range_includes;
	GPtrArray *range_excludes;
	/* The names of those two options, as the user wrote them. */
	const char *include_option;
	const char *exclude_option;
	int kernel_name_base;
	int ranges_cover_process;
	bool track_ranges;
	int callers;
	bool profile_from_start;
	bool ignore_profiler_calls;

	/* 0 unless acu attaches to a running process, whose `command` that then is. */
	guint64 pid;
	const char *duration;
	const char *timeout;
	bool kill;
	bool check_exit_code;
	int application_only;
	int waits_only_for_target;
	int own_host_only;

	/* These four hold the enums of Acu__Settings. */
	int replay_mode;
	int counter_access;
	int graph_profiling;
	int match;
	int is_match_relaxed;
	guint64 watchdog_seconds;
	GPtrArray *collectives;
	bool dry_run;
	int flush_caches;
	int clock_control;
	guint64 replay_window;
	bool measures_each_launch;
	guint64 source_launches;
	/* An Acu__Settings__ReplayMemory. */
	int replay_memory;
	guint64 replay_host_mib;
	int sampling_interval;
	bool import_source;

	/* Also set by the options that only a trace has. */
	bool trace;
	bool live;
	/* 0 unless given. */
	guint64 pm_sampling_interval_ns;
	bool disables_warp_sampling;
	const char *trace_kinds;
	const char *repeat_for;
	guint64 top_count;
	bool raw;

	bool monitor;
	bool monitor_environment;

	const char *export_path;
	const char *csv_path;
	const char *html_path;
	const char *timeline_path;
	const char *log_path;
	GPtrArray *imports;
	GPtrArray *compared;
	GPtrArray *conditions;
	int page;
	int grouping;
	int summary;
	/* It has only one value. */
	int units;
	bool force_overwrite;
	bool csv;
	bool json;

	bool list_sets;
	bool list_sections;
	bool list_metrics;
	bool query_metrics;
	bool status;
	/* 0 for none. */
	uint64_t end_session;
	bool doctor;
	bool help;
	bool version;
	const char *chip;

	/*
	 * acu is one of several ranks, as under `mpirun acu`. A launcher ends them all when one
	 * fails or is killed, so a rank lets its program finish and passes on no status but the
	 * program's.
	 */
	bool has_other_ranks;
	unsigned rank;

	/* acu runs no program, and `command` is its parent's. See client/run/block.h. */
	bool is_block;
	pid_t block_pid;

	/* The Python package runs acu, and itself narrows the report as it reads it. */
	bool is_for_python;

	/* Each option that was given, as NAME=VALUE with its full name. */
	GPtrArray *given;
	/* What follows acu's own name. */
	char **arguments;
	/* The target and its arguments, ending with NULL. */
	char **command;
};

/* Every option of acu: for the parser, the help text, the manual and the shell's completion. */
extern const struct option_entry option_table[];
extern const size_t option_count;
void option_table_print_help(void);

/* Call options_finish() whether or not it succeeds. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_finish(struct options *options);

/* Text, CSV or JSON: if one is asked for, or if no file takes its place. */
bool options_want_page(const struct options *options);
