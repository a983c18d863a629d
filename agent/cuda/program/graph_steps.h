/* Reads a graph's nodes as steps. */
#pragma once

#include "agent/cuda/program/step.h"

/* Never fails: a graph that cannot be read has no parts, and says why. Needs the gate, and the
 * context current. */
void graph_steps_read(struct step *step, CUcontext context, const struct launch_request *request);
