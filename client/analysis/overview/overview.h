/* A whole program at a glance: what its kernels and ranges take, and what holds it back. */
#pragma once

#include "client/analysis/profile/kernel_key.h"
#include "client/cli/options.h"

/* Further kernels or groups share one row. */
#define OVERVIEW_ROWS_MAX 32768
/* A host needs about this long to make a launch from Python. */
#define LAUNCH_COST_NS 10000
/* A longer pause is more than the making of the next launch. */
#define LONG_PAUSE_NS 100000

/* What a launch runs into: a unit, or from BOUND_SHORT on, why no unit is busy. */
enum bound {
	BOUND_DRAM,
	BOUND_LLC,
	BOUND_L1,
	BOUND_MEMORY,
	BOUND_TENSOR,
	BOUND_FP64,
	BOUND_COMPUTE,
	BOUND_SHORT,
	BOUND_GRID,
	BOUND_LATENCY,
	BOUND_COUNT
};

enum work_kind {
	WORK_FP32,
	WORK_FP64,
	WORK_TENSOR,
	WORK_KIND_COUNT
};

/* Sums over launches. Starts out zeroed. */
struct figures {
	uint64_t launch_count;
	uint64_t timed_count;
	double time_ns;
	/* Of the launches that have a bound, and what they would save at their roofs. */
	double bound_ns[BOUND_COUNT];
	double saving_ns;
	/* Of the launches whose traffic is known. */
	double counted_ns;
	double dram_bytes;
	double operations[WORK_KIND_COUNT];
};

struct member {
	double time_ns;
	/* Among the launches of the overview. */
	uint64_t number;
};

/* One rule's advice on a kernel. The words and the place are those of its longest launch. */
struct finding {
	const char *rule;
	const char *title;
	const char *next_step;
	/* NULL if it names no line. */
	const char *line;
	/* The most that following it can save. */
	double stake_ns;
	double longest_ns;
	uint64_t number;
	/* The launch's report, or NULL, and how many come before it there: all, or of its name. */
	const char *report;
	uint64_t skipped;
	uint64_t skipped_namesakes;
};

/* Where launches came from, in words. */
enum launcher_kind {
	/* The path of a range. Only kernels have these. */
	LAUNCHER_RANGE,
	/* The operator and the line, without what the row itself says. */
	LAUNCHER_CALLER,
	LAUNCHER_KIND_COUNT
};

struct overview_row {
	/* A kernel's demangled name, an operator, a path or a line; "" for the launches without. */
	const char *name;
	/* Of a line: without its folder. Otherwise NULL. */
	const char *short_name;
	/* These two are only for a kernel, and the second is NULL for the program's own. */
	const char *function;
	const char *owner;
	struct figures figures;
	/* Its time for each launcher, by a kept text. */
	GHashTable *launchers[LAUNCHER_KIND_COUNT];
	/* Of struct finding, and of struct member. A trace lists only so many launches. */
	GArray *findings;
	GArray *members;
	/* What the traced runs of --top had of the kernel, in the reports so far. Otherwise 0. */
	double traced_ns;
	uint64_t traced_count;
	guint traced_reports;
};

/* The parts of steady work, and then what lies before and between it. */
enum time_part {
	TIME_KERNELS,
	TIME_COMMUNICATION,
	TIME_COPIES,
	TIME_SHORT_PAUSES,
	TIME_LONG_PAUSES,
	TIME_START_UP,
	TIME_PART_COUNT
};

/* Of a trace. Each process counts once for each device that it uses. */
struct time_split {
	double ns[TIME_PART_COUNT];
	uint64_t steady_launches;
	/* The sum of their durations, which may overlap. */
	double steady_launches_ns;
	uint64_t long_pause_count;
	double longest_pause_ns;
	uint32_t user_count;
	/* Why there is no split, or NULL. */
	const char *absence;
	bool lacks_copies;
	/* The trace is of a process that was running, so no launch is known to be a first. */
	bool has_no_start;
};

struct overview {
	bool is_trace;
	/* Both are of launches with counters, but have the split of time too. */
	bool is_live;
	bool is_top;
	bool is_nvidia;
	/* It has a few launches of each kernel, and nothing says how many more there were. */
	bool is_thinned;
	/* Of struct overview_row; once concluded, the greatest time first. */
	GPtrArray *rows[GROUPING_COUNT];
	struct figures total;
	/* What shares are of. Filters and --top can make it more than the total. */
	double whole_ns;
	double profiled_ns;
	/* Those that have been noted, and how many of them `whole_ns` has the traced run of. */
	guint report_count;
	guint traced_reports;
	/* Of the first launch that has no bound, or NULL. */
	const char *why_no_bound;
	/* Of the first report. */
	const char *report;
	const char *command;
	bool is_block;
	uint32_t attached_pid;
	bool tracks_ranges;
	bool tracks_callers;

	struct time_split time;

	/* Of a profile: the collectives, and the launches that are shorter than LAUNCH_COST_NS. */
	double communication_ns;
	struct figures brief;
	/* The launches of XLA's tuning, which are in no row and no total. */
	uint64_t tuning_count;
	/* In a second, or 0: those of a launch that took `peaks_ns`, and any launch's for tensors.
	 */
	double peaks_ns;
	double dram_peak;
	double peaks[WORK_KIND_COUNT];
	/* Whether any launch has a count of these operations. */
	bool counts_work[WORK_KIND_COUNT];

	GHashTable *rows_by_name[GROUPING_COUNT];
	GHashTable *namesake_counts;
	/* By the callers of the report that is being read. */
	GHashTable *caller_rows;
	GStringChunk *strings;
};

void overview_init(struct overview *overview);
void overview_finish(struct overview *overview);

/* Returns a copy that lasts as long as the overview. NULL stays NULL. */
const char *overview_keep(struct overview *overview, const char *text);

/* After a report's last launch. `name` is what to import, or NULL if the report is not kept. */
void overview_note_report(struct overview *overview, const struct report *report, const char *name);

struct overview_row *overview_find_kernel(struct overview *overview, const Acu__Function *function,
					  uint32_t variant);
/* The row of a range that lies within `outer`, which may be NULL. */
struct overview_row *overview_find_range(struct overview *overview,
					 const struct overview_row *outer, const char *domain,
					 const char *name);

/* Of the launch that is added next. */
static inline uint64_t overview_launch_number(const struct overview *overview)
{
	return overview->total.launch_count + overview->tuning_count;
}

/* `range` and `caller` are NULL for a launch that has none. */
void overview_add(struct overview *overview, struct overview_row *kernel,
		  struct overview_row *range, const Acu__Caller *caller,
		  const struct figures *launch, bool is_listed);

/* Call it once, after the last addition. The rest need it. */
void overview_conclude(struct overview *overview);

/* A name for each row, of at most `columns`, for g_ptr_array_unref(). */
GPtrArray *overview_label_rows(const struct overview *overview, enum grouping grouping,
			       size_t columns);

/* Whether a trace stands behind it, though `time` may still be absent. */
static inline bool overview_has_time(const struct overview *overview)
{
	return overview->is_trace || overview->is_live || overview->is_top;
}

/* Of the time of all kernels. NaN if there is none. */
double overview_share_pct(const struct overview *overview, const struct overview_row *row);

/* Whether any launch has a range, an operator and so on. */
bool overview_has_groups(const struct overview *overview, enum grouping grouping);

/* The one that launched most of the row's time, or NULL. */
const char *overview_launcher(const struct overview_row *row, enum launcher_kind kind);

/* The listed launch of the median time. NULL if none is timed. */
const struct member *overview_typical(const struct overview_row *row);

void figures_add(struct figures *sum, const struct figures *more);
/* The one with the most time, or BOUND_COUNT. */
enum bound figures_bound(const struct figures *figures);
/* How near their roofs the launches are, weighted by time. NaN if none has a bound. */
double figures_roof_pct(const struct figures *figures);

const char *grouping_name(enum grouping grouping);
/* NULL for BOUND_COUNT. */
const char *bound_name(const struct overview *overview, enum bound bound);
double time_split_steady_ns(const struct time_split *time);
/* For message_free(). A report of --top keeps it, and overview_note_report() reads it. */
Acu__TimeSplit *time_split_to_message(const struct time_split *time);
