/* The CUDA side of a session that traces. It takes the place of intercept.h. */
#pragma once

#include "agent/cuda/api.h"

/* Tells the worker why, if it fails. */
bool tracer_start(void);

void tracer_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
void tracer_on_context(CUcontext context, bool is_created);

/* False once tracing has stopped, as the worker has gone or the process ends. */
bool tracer_tick(void);

/* At the process's exit. */
void tracer_finish(void);
