/* Chooses how one launch is measured: in a window, by timing alone, or not at all. Needs the gate.
 */
#pragma once

#include "agent/cuda/replay/call.h"

/* Fills `pending` unless the launch is MARKED. */
enum disposition launch_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
				   struct pending_call *pending);

/* For a launch that is not profiled, and that no filter is to see. */
void launch_call_leave_out(CUpti_CallbackId id, const CUpti_CallbackData *call);
