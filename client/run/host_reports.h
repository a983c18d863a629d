/* Merges the reports that other hosts have written beside acu's own, and finds missing ranks. */
#pragma once

#include "client/run/recording.h"

/* Opens this host's report. Without the first acu's folder, it goes in the working directory. */
bool host_reports_open_own(struct output_file *file, const Acu__HostPlan *plan, GError **error);

bool host_reports_exist(const Acu__HostPlan *plan);

/*
 * Waits for each while it is being written, unless a signal comes. It is removed once all of it is
 * in the recording. Returns what the filters of some host saw, for message_free(), or NULL.
 */
Acu__FilterStats *host_reports_merge(struct recording *recording, const Acu__HostPlan *plan,
				     int signal_fd);

/* Makes the report partial if a launch has ranks that no session had. `plan` may be NULL. */
void host_reports_note_missing_ranks(struct recording *recording, const Acu__HostPlan *plan);
