/* What acu says, prints and exits with once a session is over. */
#pragma once

#include "client/cli/streams.h"
#include "client/run/recording.h"

struct outcome {
	const struct options *options;
	const Acu__Settings *settings;
	const Acu__SessionGrant *grant;
	const struct recording *recording;
	/* NULL if acud did not see the session through. */
	Acu__FilterStats *tally;
	pid_t pid;
	/* Zero if we killed the target. */
	int wait_status;
	bool was_killed_by_us;
	/* The signal that interrupted acu, or 0. */
	int interruption;
	/* Another session follows, whose results are the ones to show. */
	bool is_preliminary;
};

void outcome_announce(const struct outcome *outcome);

bool outcome_print_results(const struct outcome *outcome, struct streams *streams, GError **error);

/* An exit status, or a signal's number negated. */
int outcome_exit_status(const struct outcome *outcome, bool has_printed);
