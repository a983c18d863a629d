/* Stores the records of a running session, and shows the user how it goes. */
#pragma once

#include "client/base/output_file.h"
#include "client/report/trace_reader.h"
#include "client/run/session_plan.h"
#include "proto/message.h"
#include "proto/support/macros.h"

#define RECORD(KIND, field, value) (&(Acu__Record)MESSAGE_WITH(ACU__RECORD, KIND, field, value))

struct used_function {
	/* See code_key(). */
	gint64 key;
	uint32_t binary;
	uint32_t id;
	const char *symbol;
	const char *backend;
};

/* The functions of each binary that have source counters, as the records pass. */
struct used_code {
	/* By the id of a function, and of a device. */
	GHashTable *symbols;
	GHashTable *backends;
	/* Of struct used_function: as a set, and as a list that grows at its end. */
	GHashTable *known;
	GPtrArray *functions;
};

/* Passes over a function that it has, or whose records have not come. */
void used_code_add(struct used_code *used, uint32_t device, uint32_t binary, uint32_t id);

/* For each kind of record, a number that its ids so far leave free when it is added to any. */
struct record_ids {
	uint64_t kernel;
	uint32_t device, process, function, stall_reason, source_file;
};

struct recording {
	struct output_file file;
	uint64_t kernel_count;
	struct used_code used_code;
	/* Of a trace, by kind. */
	uint64_t event_counts[TRACE_KIND_LAST + 1];
	struct trace_losses dropped;
	struct record_ids next_ids;
	/* Of Acu__Process: the ranks that launchers' hooks told of, and those that used a device.
	 */
	GPtrArray *started_ranks;
	GPtrArray *active_ranks;
	/* As in the End record. */
	uint32_t repetitions;
	/* Only under --top. */
	struct top_metrics *top_metrics;
	/* The report could not be written, and the user has been told. */
	bool has_failed;
	/* The session was ended by an error, which the report holds. */
	bool is_aborted;
};

/* For the fields that start out empty. The file stays open. */
void recording_init(struct recording *recording);
void recording_finish(struct recording *recording);

/* None of these writes anything once the recording has failed. */
void recording_begin(struct recording *recording, const struct session_plan *plan);
void recording_add(struct recording *recording, Acu__Record *record);
PRINTF_LIKE(2) void recording_note_partial(struct recording *recording, const char *format, ...);
void recording_abort(struct recording *recording, const char *text);
/* `filter_stats` is only for one host's part of a job, and otherwise NULL. */
void recording_end(struct recording *recording, int wait_status, Acu__FilterStats *filter_stats);

/* Launches or events. Gaps are none, nor are contexts if more `trace_kinds` were asked for. */
bool recording_has_results(const struct recording *recording, uint32_t trace_kinds);
