/* Reads a graph's nodes as steps. */
#pragma once

#include "agent/cuda/program/step.h"

/* Never fails: a graph that cannot be read has no parts, and says why. The context must be current.
 */
void graph_steps_read(struct step *step, const struct context *context,
		      const struct launch_request *request);
