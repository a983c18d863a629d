/* Answers that need no program and touch no device. Each is for message_free(), or NULL. */
#pragma once

#include <glib.h>

#include "session.pb-c.h"

/* A chip's metrics. */
Acu__Catalogue *catalogue_answer(const Acu__CatalogueQuery *query, GError **error);

/* The route, the passes and the runs that a session would take. */
Acu__DryRunAnswer *dry_run_make(const Acu__DryRun *question, GError **error);

/* What a session of this worker would be given, for --doctor. `rights` may be NULL. */
Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights);
