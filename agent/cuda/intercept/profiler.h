/* Decides, for each driver call of the target, whether it is recorded, timed or let through. */
#pragma once

#include "agent/cuda/replay/call.h"

/* For a thread's outermost call only, and always as a pair. */
void intercept_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
		     struct pending_call *pending);
void intercept_exit(CUpti_CallbackId id, const CUpti_CallbackData *call,
		    struct pending_call *pending);

/* An HGTX range has begun or ended, outside any driver call. */
void intercept_range_change(void);

/* The target is inside the call that creates or destroys this context. */
void intercept_context_created(CUcontext context);
void intercept_context_ending(CUcontext context);

/* Returns false once there is nothing more to do in this process. */
bool intercept_tick(void);

/* For each run of the exit handler. Reports what is pending; later launches are only timed. */
void intercept_finish(void);
