/* Tells, before a step runs, whether repeating it could change the program's results. */
#pragma once

#include "agent/cuda/program/step.h"

/* Why the step must run only once. */
enum reason hazard_of_step(const struct context *context, const struct step *step);

/* Why the program must not even be held up until the step has finished. */
enum reason hazard_of_measuring(const struct step *step);

/* Whether it points into pinned or managed memory. */
bool hazard_reaches_host(const struct context *context, const struct step *step);
bool hazard_reaches_managed(const struct context *context, const struct step *step);

/* Whether it is one block that polls. The step needs only its kernel and configuration. */
bool hazard_may_hold_stream(struct program *program, const struct step *step);

/* Whether it also points into pinned memory, as the kernel does that holds a benchmark back. */
bool hazard_waits_for_host(const struct context *context, const struct step *step);

/* Whether a fill or copy stays within private GPU memory. */
bool hazard_spares_transfer(const struct context *context, const struct step *step);
