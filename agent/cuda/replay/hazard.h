/* Tells, before a step runs, whether repeating it could change the target's results. */
#pragma once

#include "agent/cuda/program/step.h"

#define HAZARD_COLLECTIVE "it communicates with other GPUs, so it is only timed"

/* Returns why the step must run only once, as a literal, or NULL. */
const char *hazard_of_step(const struct context *context, const struct step *step);

/* Likewise, why the program must not even be held up until the step has finished. */
const char *hazard_of_measuring(const struct step *step);

/* Whether it points into pinned or managed memory. */
bool hazard_reaches_host(const struct step *step);

/* Whether a fill or copy stays within private GPU memory. */
bool hazard_spares_transfer(const struct context *context, const struct step *step);
