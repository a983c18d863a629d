#include "client/cli/options.h"

#include <stdio.h>

#include "proto/protocol.h"
#include "proto/support/macros.h"

#define OPTION(...) OPTION_IN(struct options, __VA_ARGS__)
#define ANY_COUNT .maximum = INT64_MAX
#define TOP_COUNT_MAX 100
#define WATCHDOG_MAX_SECONDS 1000000
#define LAUNCH_LAST_MAX 1024
#define REPLAY_HOST_MAX_MIB (1 << 30)

const struct option_entry option_table[] = {
	HEADING("What to measure"),
	OPTION("set", 0, LIST, sets, .argument = "NAME",
	       .help = "Collect the sections of this set (default: default)"),
	OPTION("section", 0, LIST, sections, .argument = "A,B,...",
	       .help = "Collect these sections, by identifier or regex:EXPRESSION, instead of a "
		       "set"),
	OPTION("metrics", 0, LIST, metrics, .argument = "A,B,...",
	       .help = "Collect these metrics instead of a set: portable or native names, "
		       "regex:EXPRESSION, group:NAME, breakdown:METRIC, or pmsampling:METRIC for "
		       "its series too"),
	OPTION("section-folder", 0, LIST, section_folders, .argument = "FOLDER",
	       .help = "Also read the section files in this folder"),
	OPTION("section-folder-recursive", 0, LIST, recursive_section_folders, .argument = "FOLDER",
	       .help = "Also read the section files in this folder and below it"),

	HEADING("What there is to measure"),
	OPTION("list-sets", 0, FLAG, list_sets,
	       .help = "List the sets, with the passes that each takes"),
	OPTION("list-sections", 0, FLAG, list_sections, .help = "List the sections"),
	OPTION("list-metrics", 0, FLAG, list_metrics,
	       .help = "List the metrics that would be collected"),
	OPTION("query-metrics", 0, FLAG, query_metrics,
	       .help = "Describe every metric, or those chosen with the options above"),
	OPTION("chip", 0, TEXT, chip, .argument = "NAME",
	       .help = "Answer for this chip, such as GH100, not for this machine's"),

	HEADING("Which launches"),
	OPTION("devices", 0, TEXT, devices, .argument = "N,N,...",
	       .help = "Only on these devices, numbered across back ends from 0"),
	OPTION("kernel-name", 'k', TEXT, kernel_name, .argument = "NAME",
	       .help = "Only kernels of this name, or that match regex:EXPRESSION"),
	OPTION("kernel-name-base", 0, CHOICE, kernel_name_base,
	       .argument = "function|demangled|mangled",
	       .help = "The form of the name that filters see (default: function)"),
	OPTION("kernel-id", 0, TEXT, kernel_id,
	       .argument = "CONTEXT:STREAM:[regex:]NAME:INVOCATION",
	       .help = "Only launches with these properties; an empty field allows any"),
	OPTION("operator", 0, TEXT, operator_name, .argument = "NAME",
	       .help = "Only launches within this PyTorch operator or its backward pass, such as "
		       "aten::linear or regex:EXPRESSION"),
	OPTION("module", 0, TEXT, module, .argument = "PATH",
	       .help = "Only launches within this PyTorch module or its backward pass, such as "
		       "layers.0.mlp or regex:EXPRESSION"),
	OPTION("launch-count", 'c', NUMBER, launch_count, .minimum = 1, ANY_COUNT,
	       .help = "At most N launches"),
	OPTION("launch-skip", 's', NUMBER, launch_skip, ANY_COUNT,
	       .help = "Skip the first N launches that match"),
	OPTION("launch-skip-before-match", 0, NUMBER, launch_skip_before_match, ANY_COUNT,
	       .help = "Skip the first N launches, whether they match or not"),
	OPTION("samples-per-kernel", 0, NUMBER, samples_per_kernel, .minimum = 1, ANY_COUNT,
	       .help = "At most N launches of each kernel and launch shape"),
	OPTION("launch-last", 0, NUMBER, launch_last, .minimum = 1, .maximum = LAUNCH_LAST_MAX,
	       .help = "Of the launches that the filters choose, keep the last N of each kernel"),
	OPTION("time-budget", 0, TEXT, time_budget, .argument = "SECONDS",
	       .help = "Stop profiling this long after the first profiled launch"),
	OPTION("profile-from-start", 0, BOOLEAN, profile_from_start,
	       .help = "With no, only between the program's profiler start and stop calls "
		       "(default: yes)"),
	OPTION("disable-profiler-start-stop", 0, FLAG, ignore_profiler_calls,
	       .help = "Ignore those calls, and profile from the start"),
	OPTION("hgtx", 0, FLAG, track_ranges,
	       .help = "Record the HGTX and NVTX ranges around each launch"),
	OPTION("hgtx-include", 0, LIST, range_includes, .argument = "RANGES",
	       .help = "Only within these ranges: 'A,B' if started, 'A/*/B' or 'A/' if pushed; "
		       "after regex: the names are regular expressions"),
	OPTION("hgtx-exclude", 0, LIST, range_excludes, .argument = "RANGES",
	       .help = "Not within these ranges"),
	OPTION("hgtx-scope", 0, CHOICE, ranges_cover_process, .argument = "thread|process",
	       .help = "Whose launches a pushed range covers (default: thread)"),
	OPTION("nvtx", 0, FLAG, track_ranges, .help = "The same as --hgtx"),
	OPTION("nvtx-include", 0, LIST, range_includes, .argument = "RANGES",
	       .help = "The same as --hgtx-include"),
	OPTION("nvtx-exclude", 0, LIST, range_excludes, .argument = "RANGES",
	       .help = "The same as --hgtx-exclude"),

	HEADING("The program"),
	OPTION("kill", 0, BOOLEAN, kill,
	       .help = "End it once --launch-count is reached (default: yes, but no if acu is one "
		       "rank of a parallel job)"),
	OPTION("timeout", 0, TEXT, timeout, .argument = "SECONDS",
	       .help = "End it after this long, keep what was measured, and exit with 124"),
	OPTION("target-processes", 0, CHOICE, application_only, .argument = "all|application-only",
	       .help = "Whether the processes that it starts are profiled too (default: all)"),
	OPTION("hosts", 0, CHOICE, own_host_only, .argument = "all|local",
	       .help = "Whether the ranks that mpirun or srun starts on other hosts are profiled "
		       "too, which needs acu at the same path there (default: all)"),
	OPTION("wait", 0, CHOICE, waits_only_for_target, .argument = "all|primary",
	       .help = "Whether to wait for those processes too (default: all)"),
	OPTION("check-exit-code", 0, BOOLEAN, check_exit_code,
	       .help = "Fail when it fails, with its status (default: yes)"),

	HEADING("How to measure"),
	OPTION("replay-mode", 0, CHOICE, replay_mode, .argument = REPLAY_MODE_NAMES,
	       .help = "Get each pass by replaying kernels or ranges, by running the program "
		       "again, or from its own repeated launches (default: kernel)"),
	OPTION("app-replay-mode", 0, CHOICE, is_match_relaxed, .argument = "strict|relaxed",
	       .help = "When runs differ, fail or leave those launches out (default: strict)"),
	OPTION("app-replay-match", 0, CHOICE, match, .argument = "name|grid|all",
	       .help = "Match the launches of runs by name, also by shape, or also by context and "
		       "stream (default: grid)"),
	OPTION("graph-profiling", 0, CHOICE, graph_profiling, .argument = "graph|node|none",
	       .help = "Measure a graph as a whole, node by node, or not at all (default: graph)"),
	OPTION("collectives", 0, LIST, collectives, .argument = "A,B,...",
	       .help = "Only time kernels whose symbol contains one of these, like those of NCCL, "
		       "PCCL and NVSHMEM; the item none drops those three"),
	OPTION("watchdog", 0, NUMBER, watchdog_seconds, .argument = "SECONDS",
	       .maximum = WATCHDOG_MAX_SECONDS,
	       .help = "End the program when a replay is stuck this long; 0 never does (default: "
		       "60)"),
	OPTION("dry-run", 0, FLAG, dry_run,
	       .help = "Print the route, the passes and the runs that it would take, and run "
		       "nothing"),
	OPTION("replay-window", 0, NUMBER, replay_window, .minimum = 1,
	       .maximum = REPLAY_WINDOW_MAX,
	       .help = "Count up to N launches in one pass; 1 counts them one by one (default: "
		       "256)"),
	OPTION("measure-each-launch", 0, FLAG, measures_each_launch,
	       .help = "Give every launch all passes, even in JAX's tuning, and take no values "
		       "from an identical one"),
	OPTION("replay-memory", 0, CHOICE, replay_memory, .argument = "all|reached",
	       .help = "Replay only with a copy of all memory that could change, or with one of "
		       "what the arguments point to, which cannot undo a write elsewhere (default: "
		       "all)"),
	OPTION("replay-host-memory", 0, NUMBER, replay_host_mib, .argument = "MIB",
	       .maximum = REPLAY_HOST_MAX_MIB,
	       .help = "Host memory for the copies that do not fit on the device; 0 allows none "
		       "(default: a quarter of what is available)"),
	OPTION("cache-control", 0, CHOICE, flush_caches, .argument = "none|all",
	       .help = "With all, every launch starts with cold caches (default: none)"),
	OPTION("clock-control", 0, CHOICE, clock_control, .argument = "none|base|reset",
	       .help = "Leave the clocks alone, have acud hold them at their base, or only release "
		       "them (default: none)"),
	OPTION("counter-access", 0, CHOICE, counter_access, .argument = "auto|context|device|none",
	       .help = "Read counters in the program, device-wide through acud, or not at all "
		       "(default: auto, the first that works)"),

	HEADING("Source code"),
	OPTION("source-launches", 0, NUMBER, source_launches, .maximum = UINT32_MAX,
	       .help = "Count instructions and sample warps in the first N launches of each kernel "
		       "and shape; 0 takes all (default: 2)"),
	OPTION("warp-sampling-interval", 0, CHOICE, sampling_interval,
	       .argument = "0|1|2|3|4|5|6|7|8|9|auto",
	       .help = "Sample warps every 2^(7+N) cycles, or with auto as often as the buffer "
		       "allows (default: auto)"),
	OPTION("callers", 0, CHOICE, callers, .argument = "auto|yes|no",
	       .help = "Record the operator, the module and the Python line, or the native "
		       "function, that made each launch; with yes, the details page prints them "
		       "(default: auto, in profiles but not in traces)"),
	OPTION("import-source", 0, BOOLEAN, import_source,
	       .help = "Keep the kernels' source files in the report (default: no)"),

	HEADING("Tracing"),
	OPTION("trace", 0, FLAG, trace,
	       .help = "Record what the host and the devices do, without counters or replay"),
	OPTION("trace-kinds", 0, TEXT, trace_kinds, .argument = "KIND,...",
	       .help = "Trace only some of kernel, copy, fill, runtime, driver, sync, range, "
		       "context, operator, allocation and release"),
	OPTION("repeat-for", 0, TEXT, repeat_for, .argument = "SECONDS",
	       .help = "Run the program once to warm up, then trace it again and again for this "
		       "long"),
	OPTION("raw", 0, FLAG, raw,
	       .help = "Show polling calls that found nothing, and every row of a summary"),
	OPTION("top", 0, NUMBER, top_count, .minimum = 1, .maximum = TOP_COUNT_MAX,
	       .help = "Trace the program, then run it again and profile typical launches of the N "
		       "kernels that took the most time"),

	HEADING("Counters over time"),
	OPTION("live", 0, FLAG, live,
	       .help = "Trace the program at full speed, and give each launch counters from "
		       "samples of the whole device"),
	OPTION("pm-sampling-interval", 0, NUMBER, pm_sampling_interval_ns,
	       .maximum = LIVE_INTERVAL_MAX_NS,
	       .help = "The nanoseconds between two samples, at least 1000, with --live (default: "
		       "4000) or for the series of pmsampling: metrics (default: 2000, or more for "
		       "a long launch)"),
	OPTION("disable-pm-warp-sampling", 0, FLAG, disables_warp_sampling,
	       .help = "Sample no warps"),

	HEADING("A running process"),
	OPTION("pid", 0, NUMBER, pid, .minimum = 1, .maximum = INT32_MAX,
	       .help = "Trace this process and its descendants instead of running a program, or "
		       "with --live also count their kernels"),
	OPTION("duration", 0, TEXT, duration, .argument = "SECONDS",
	       .help = "With --pid, let go of them after this long (default: at Ctrl-C)"),

	HEADING("Monitoring"),
	OPTION("monitor", 0, FLAG, monitor,
	       .help = "Only count the program's kernels, for the metrics that acud serves"),
	OPTION("monitor-environment", 0, FLAG, monitor_environment,
	       .help = "Print shell commands, for eval, that do so for every later program"),

	HEADING("Reports and output"),
	OPTION("export", 'o', TEXT, export_path, .argument = "NAME",
	       .help = "Write the report NAME.acurep, and print nothing unless asked. A file's "
		       "name may hold %p (pid), %h (host), %i (first free number), %q{VARIABLE} "
		       "and %%"),
	OPTION("force-overwrite", 'f', FLAG, force_overwrite, .help = "Replace existing files"),
	OPTION("import", 'i', LIST, imports, .argument = "REPORT",
	       .help = "Print saved reports instead of running a program; the options that choose "
		       "metrics and launches narrow them"),
	OPTION("page", 0, CHOICE, page,
	       .argument = "details|raw|source|summary|trace|overview|series",
	       .help = "Print sections with labels, every metric by name, or counts for each line "
		       "and instruction; for a trace, totals by name or every event; for either, "
		       "the whole program on one screen; or the samples of pmsampling: metrics "
		       "(default: details, or summary, but overview on a terminal for over ten "
		       "launches)"),
	OPTION("group-by", 0, CHOICE, grouping, .argument = "kernel|operator|module|line|range",
	       .help = "Print the overview, with a row for each kernel, PyTorch operator or "
		       "module, calling line, or NVTX range (default: kernel)"),
	OPTION("print-summary", 0, CHOICE, summary, .argument = "none|per-kernel|ranks",
	       .help = "Print the least, mean and greatest values of each kernel and launch shape, "
		       "or their spread across ranks"),
	OPTION("print-units", 0, CHOICE, units, .argument = "base",
	       .help = "Print values in their base units, as acu always does"),
	OPTION("csv", 0, FLAG, csv, .help = "Print the page as CSV"),
	OPTION("csv-file", 0, TEXT, csv_path, .argument = "FILE",
	       .help = "Write the page as CSV to this file"),
	OPTION("json", 0, FLAG, json, .help = "Print every metric as JSON"),
	OPTION("html", 0, TEXT, html_path, .argument = "FILE",
	       .help = "Write one self-contained web page with charts, advice and source code, and "
		       "print nothing unless asked"),
	OPTION("timeline", 0, TEXT, timeline_path, .argument = "FILE",
	       .help = "Trace, and write a timeline for Perfetto or chrome://tracing; print "
		       "nothing unless asked"),
	OPTION("log-file", 0, TEXT, log_path, .argument = "FILE",
	       .help = "Send acu's output to this file, or to stdout or stderr"),

	HEADING("Comparing"),
	OPTION("diff", 0, LIST, compared, .argument = "A B",
	       .help = "Show what changed from report A to report B; the options that choose "
		       "metrics and launches narrow both"),
	OPTION("fail-if", 0, LIST, conditions, .argument = "CONDITION",
	       .help = "Exit with 4 if a kernel changed so, as in 'duration>+5%', or "
		       "with 5 if that cannot be judged; may be repeated"),

	HEADING("About acu"),
	OPTION("status", 0, FLAG, status, .help = "List acud's sessions, leases and waiters"),
	OPTION("end-session", 0, NUMBER, end_session, .argument = "ID", .minimum = 1,
	       .maximum = UINT64_MAX,
	       .help = "End a session that --status lists, as root or as its user; its program "
		       "runs on"),
	OPTION("doctor", 0, FLAG, doctor,
	       .help = "Check this machine, and name the fix for each fault"),
	OPTION("help", 'h', FLAG, help, .help = "List the options"),
	OPTION("version", 'v', FLAG, version, .help = "Show the version"),
};

const size_t option_count = COUNT_OF(option_table);

void option_table_print_help(void)
{
	puts("Usage: acu [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
	     "       acu --import REPORT... [OPTION]...\n"
	     "       acu --diff A B [OPTION]...\n"
	     "\n"
	     "Profiles the kernels of a program and of every process that it starts.");
	option_print_help(option_table, option_count);
	puts("\nSee man acu for examples, environment variables and exit statuses.");
}
