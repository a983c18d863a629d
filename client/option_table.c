#include "client/option_table.h"

#include "client/options.h"
#include "proto/protocol.h"
#include "proto/support/macros.h"

#define HEADING(text)                                  \
	{                                              \
		.kind = OPTION_HEADING, .help = (text) \
	}
#define OPTION(long_name, short_name, type, field, ...)                             \
	{                                                                           \
		.name = (long_name), .letter = (short_name), .kind = OPTION_##type, \
		.offset = offsetof(struct options, field), __VA_ARGS__              \
	}

const struct option_entry option_table[] = {
	HEADING("What to measure"),
	OPTION("metrics", 0, LIST, metrics, .argument = "A,B,...",
	       .help = "Collect these metrics, by portable or native name, instead of the default "
		       "set"),

	HEADING("Which launches"),
	OPTION("devices", 0, TEXT, devices, .argument = "N,N,...",
	       .help = "Profile only on these devices, numbered across back ends from 0"),
	OPTION("profile-from-start", 0, BOOLEAN, profile_from_start,
	       .help = "With no, profile only between the program's profiler start and stop calls "
		       "(default: yes)"),

	HEADING("How to measure"),
	OPTION("replay-window", 0, NUMBER, replay_window, .minimum = 1,
	       .maximum = REPLAY_WINDOW_MAX,
	       .help = "Replay up to N launches together; 1 replays them one by one (default: "
		       "256)"),
	OPTION("cache-control", 0, CHOICE, cache_control, .argument = "none|all",
	       .help = "With all, every launch starts with cold caches (default: none)"),
	OPTION("clock-control", 0, CHOICE, clock_control, .argument = "none",
	       .help = "Leave the clocks as they are"),

	HEADING("Reports and output"),
	OPTION("export", 'o', TEXT, export_path, .argument = "NAME",
	       .help = "Write the report NAME.acurep, and print a page only if --page is given"),
	OPTION("force-overwrite", 'f', FLAG, force_overwrite, .help = "Replace existing files"),
	OPTION("import", 'i', LIST, imports, .argument = "REPORT",
	       .help = "Print saved reports instead of running a program"),
	OPTION("page", 0, CHOICE, page, .argument = "details|raw",
	       .help = "Print sections with labels, or every metric by name (default: details)"),

	HEADING("About acu"),
	OPTION("help", 'h', FLAG, help, .help = "Show this text"),
	OPTION("version", 'v', FLAG, version, .help = "Show the version"),
};

const size_t option_count = COUNT_OF(option_table);
