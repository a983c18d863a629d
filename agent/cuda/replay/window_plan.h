/* Decides what kind of window a launch needs. */
#pragma once

#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/rotation.h"

/* Also gives the step its context, its thread and its rotation. */
struct measurement_plan window_plan_make(struct rotations *rotations, struct context *context,
					 struct step *step);
