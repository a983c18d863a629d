/* Answers a dry run: the route, the passes and the runs that a session would take. */
#pragma once

#include <glib.h>

#include "session.pb-c.h"

/* For message_free(). */
Acu__DryRunAnswer *dry_run_make(const Acu__DryRun *question, GError **error);
