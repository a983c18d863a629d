/*
 * Range replay: all the work between two marks is measured as one, and runs as concurrently as the
 * program made it. The marks are profiler start and stop, or the ranges of an include. Needs the
 * gate.
 */
#pragma once

#include "agent/cuda/replay/call.h"

/* Whether the session is in one of the range modes. */
bool span_is_the_unit(void);

bool span_is_open(void);

/* For a call that launches, transfers, waits or orders. */
enum disposition span_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
			    struct pending_call *pending);
void span_exit(CUpti_CallbackId id, struct pending_call *pending, bool has_succeeded);

/* Any other call that a replay could not repeat. */
void span_meet_unsupported(const CUpti_CallbackData *call);

/* Ends the range with the values that it has so far. `call_name` must last. */
void span_meet_context_end(const char *call_name);

/* Both may give up the gate for a while. */
void span_on_profiler_call(bool is_start);
void span_on_range_change(void);

/* Ends the range early, and leaves the rest of it unprofiled. With a reason, it gets no values. */
void span_cut_short(const char *why_void);
