/* Streams the events of one or several reports as they are stored, which is not in time order. */
#pragma once

#include "client/report/report_source.h"
#include "proto/trace_kind.h"

/* A batch with more events or sites counts as damaged. */
#define TRACE_BATCH_MAX_EVENTS (1 << 18)

/* What a batch's dropped_* fields add up to. */
struct trace_losses {
	uint64_t kernels;
	uint64_t others;
	uint64_t unknown;
};

struct trace_report {
	const struct report_source *source;
	/* For its session, devices, processes and notes. It outlives its file. */
	struct report *report;
	uint64_t event_count;
	uint64_t kernel_count;
	struct trace_losses dropped;
};

/* All but `record` and `name` live as long as the reader. Lost records have stand-ins. */
struct trace_site {
	/* Its kind is a known one. */
	const Acu__TraceSite *record;
	/* For a kernel, the demangled one. */
	const char *name;
	const struct trace_report *origin;
	const Acu__Process *process;
	/* See trace_kind_has_device(). */
	const Acu__Device *device;
	/* Only for kernels. */
	const Acu__Function *function;
	/* Of device work and operators, or NULL. Events with different ones have different sites.
	 */
	const Acu__Caller *caller;
};

/* It ends by INT64_MAX. */
struct trace_event {
	const struct trace_site *site;
	uint64_t start_ns;
	uint64_t duration_ns;
	/* These two are 0 where there is none. */
	uint64_t correlation;
	uint64_t byte_count;
};

/* Valid until the next is read. A site of an unknown kind has no record, and no events. */
struct trace_batch {
	const struct trace_site *sites;
	size_t site_count;
	/* Its reader may change these, or leave some out, before passing the batch on. */
	struct trace_event *events;
	size_t event_count;
};

struct trace_reader {
	const struct report_source *sources;
	size_t source_count;
	size_t next_source;
	/* Of struct trace_report, without those left out. Complete after the last batch. */
	GPtrArray *reports;
	/* NULL between reports. */
	struct trace_report *current;
	GArray *sites;
	GArray *events;
};

/* The sources must outlive it. One file is open at a time. */
struct trace_reader *trace_reader_create(const struct report_source *sources, size_t count);
void trace_reader_destroy(struct trace_reader *reader);

/* A report that cannot be read, or holds a profile, gets an error line and is left out. */
bool trace_reader_next(struct trace_reader *reader, struct trace_batch *batch);

bool trace_reader_has_read_all(const struct trace_reader *reader);

/* For each report with a name: its notes, what was dropped, and why it is partial or empty. */
void trace_reader_show_notes(const struct trace_reader *reader);

/* Warns if any were dropped. `kernel_count` is of those that were recorded. */
void trace_losses_tell(const struct trace_losses *dropped, uint64_t kernel_count);
void trace_losses_add(struct trace_losses *dropped, const Acu__TraceBatch *batch);
