/* Keeps the memory map in step with the driver calls that allocate, share and free. */
#pragma once

#include "agent/cuda/driver/calls.h"

/* Ends with a rule that has no name. */
extern const struct call_rule memory_call_rules[];
