/* The CUDA side of a session that traces. It takes the place of intercept.h. */
#pragma once

#include "agent/base/ticker.h"
#include "agent/cuda/driver/api.h"

/* Tells the worker why, if it fails. */
bool tracer_start(void);

/*
 * Lets the tracer hear of launches and waits where no exit handler will follow them: in a forked
 * process, and during the exit. Elsewhere they would only cost time.
 */
void tracer_follow_work(CUpti_SubscriberHandle subscriber);

void tracer_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
void tracer_on_context(CUcontext context, bool is_created);

/* Starts the thread whose `tick` calls tracer_tick(). */
void tracer_start_ticker(bool (*tick)(bool is_asked));

/* Collects events, and returns false once tracing has stopped as the worker has gone. */
bool tracer_tick(bool is_asked);

/* At the process's exit. */
void tracer_finish(void);
