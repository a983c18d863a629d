/* Streams a report's kernels, each joined with the records that it refers to. */
#pragma once

#include <stdbool.h>

#include "client/report/code_store.h"
#include "client/report/record_file.h"
#include "proto/support/throttle.h"

struct gauge_span {
	/* Of readings. Without any, the other numbers mean nothing. */
	uint64_t count;
	double least;
	double greatest;
	/* The last reason that a reading was missing, or NULL. */
	char *absence;
};

struct clock_summary {
	struct gauge_span core_mhz;
	struct gauge_span memory_mhz;
	struct gauge_span throttles;
	/* Of the readings of `throttles`, those at which each held. */
	uint64_t throttled_counts[THROTTLE_COUNT];
};

/* By power, heat or the hardware, and not by a setting. */
bool clock_summary_was_forced_down(const struct clock_summary *summary);

struct report_device {
	const Acu__Device *record;
	GHashTable *columns_by_name;
	/* Of struct metric_value: the attributes that are not columns too, under their full names.
	 */
	GArray *attributes;
	struct clock_summary clocks;
};

/* Valid until the next kernel is read. Lost records have stand-ins, so nothing is NULL. */
struct kernel_view {
	const Acu__Session *session;
	const struct report_device *device;
	const Acu__Process *process;
	const Acu__Function *function;
	const Acu__Kernel *kernel;
	const struct report *report;
	/* Of struct advice. Set only for a printer that shows it, and otherwise NULL. */
	const GArray *advice;
	/* NULL if unknown. */
	const Acu__Caller *caller;
};

struct metric_value {
	const char *name;
	const char *unit;
	double value;
	/* Why there is no value, or NULL. */
	const char *absence;
	/* For the one metric that is text. Where only numbers have a place, it is absent. */
	const char *text;
	/* It rests on counters of the kernel's identical launch. */
	bool is_borrowed;
};

#define DISPLAY_NAME_METRIC "device__attribute_display_name"

struct report {
	/* It reads ahead, so it is complete from the start. */
	struct code_store *code;
	/* These are complete once the last kernel has been read. */
	const Acu__Session *session;
	/* Of Acu__Device, Acu__Process and Acu__Note. */
	GPtrArray *devices;
	GPtrArray *processes;
	GPtrArray *notes;

	struct record_reader reader;
	/* The file, if it is closed with the report. */
	FILE *own_file;
	/* Records that later ones refer to, and some of them by id. */
	GPtrArray *kept;
	GHashTable *devices_by_id;
	GHashTable *processes_by_id;
	GHashTable *functions;
	GHashTable *stall_reasons;
	GHashTable *callers;
	const Acu__End *end;
	/* The text of the first note that makes the report partial, or NULL. */
	char *first_loss;
	/* Events that are or may be launches. */
	bool has_dropped;
	Acu__Record *current;
};

/* The error does not repeat the file's name. The caller closes the file. */
struct report *report_open(FILE *file, GError **error);
void report_close(struct report *report);

bool report_next_kernel(struct report *report, struct kernel_view *view);

/* For a trace instead. Valid until the next is read; NULL at the end. */
const Acu__TraceBatch *report_next_batch(struct report *report);
/* The current record makes no sense, so the report is partial. */
void report_count_damage(struct report *report);

/* These are never NULL. They know what came before the current kernel or batch. */
const Acu__Process *report_process(const struct report *report, uint32_t id);
const Acu__Device *report_device_record(const struct report *report, uint32_t id);
const Acu__Function *report_function(const struct report *report, uint32_t id);
const char *report_stall_reason(const struct report *report, uint32_t id);
/* NULL for 0, or if its record is lost. */
const Acu__Caller *report_caller(const struct report *report, uint32_t process, uint32_t id);

/* These are complete once the last kernel has been read. */
const struct clock_summary *report_clocks(const struct report *report, const Acu__Device *record);

/* Of a traced program; 0 if unknown. */
uint32_t report_run_count(const struct report *report);
/* Why launches may be missing, for g_free(), or NULL. */
char *report_why_partial(const struct report *report);

void note_show(const Acu__Note *note);
void report_show_notes(const struct report *report);
void report_warn_if_partial(const struct report *report, const char *name);

/* A live session is a trace too, and has launches with counters beside its events. */
bool session_is_trace(const Acu__Session *session);
bool session_is_live(const Acu__Session *session);

/* Where the process ran. Older reports know only where acu did. */
const char *report_host(const struct report *report, const Acu__Process *process);

struct metric_value kernel_value_at(const struct kernel_view *view, size_t column);
/* The result has no name if the report has no such metric. */
struct metric_value kernel_value(const struct kernel_view *view, const char *name);

/* Whether any launch on the device can have a value for it. */
bool device_has_metric(const struct report_device *device, const char *name);
