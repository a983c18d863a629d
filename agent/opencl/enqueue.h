/* Describes each kernel launch, and has it timed or counted. */
#pragma once

#include "agent/opencl/layer.h"

void enqueue_install(cl_icd_dispatch *hooks);
