/* Adds the code of the measured functions to a report, once the program has ended. */
#pragma once

#include "client/run/recording.h"

/*
 * Each function gets a Code record, if only one that says what is missing and why. `folder` is NULL
 * if none could be made. A signal that asks acu to end cuts the work short.
 */
void decoding_run(struct recording *recording, const char *folder, bool imports_sources,
		  int signal_fd);
