/* Puts the callers that an agent sends in the report. */
#pragma once

#include "daemon/user/passes/intake.h"

void caller_record(const struct intake *intake, const Acu__Caller *given);
