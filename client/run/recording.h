/* Stores the records of a running session, and shows the user how it goes. */
#pragma once

#include "client/base/output_file.h"
#include "client/report/trace_reader.h"
#include "client/run/top_metrics.h"
#include "client/run/used_code.h"
#include "client/sections/selection.h"
#include "session.pb-c.h"

struct recording {
	struct output_file file;
	uint64_t kernel_count;
	struct used_code used_code;
	/* Of a trace, by kind. */
	uint64_t event_counts[ACU__TRACE_KIND__TRACE_GAP + 1];
	struct trace_losses dropped;
	/* As in the End record. */
	uint32_t repetitions;
	/* Only under --top. */
	struct top_metrics *top_metrics;
	/* The report could not be written, and the user has been told. */
	bool has_failed;
	/* The session was ended by an error, which the report holds. */
	bool is_aborted;
};

/* Each returns false once the recording has failed. */
bool recording_begin(struct recording *recording, char **command, Acu__Settings *settings,
		     const struct selection *selection);
bool recording_add(struct recording *recording, const Acu__Record *record);
bool recording_note_partial(struct recording *recording, const char *text);
bool recording_abort(struct recording *recording, const char *text);
bool recording_end(struct recording *recording, int wait_status);

/* Launches or events. Gaps are none, and nor are contexts where more `trace_kinds` were asked for.
 */
bool recording_has_results(const struct recording *recording, uint32_t trace_kinds);
