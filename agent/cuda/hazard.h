/* Tells, before a step runs, whether repeating it could change the target's results. */
#pragma once

#include "agent/cuda/step.h"

/* Returns why the launch must run only once, as a literal, or NULL. */
const char *hazard_of_launch(const struct context *context, const struct step *step);

/* Whether a fill or copy stays within memory that can be restored. */
bool hazard_spares_transfer(const struct context *context, const struct step *step);
