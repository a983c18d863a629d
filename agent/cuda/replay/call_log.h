/*
 * The calls of a range as steps, and their replay on the program's own streams, so that what ran
 * side by side does so again. Needs the gate, and the round's context current.
 */
#pragma once

#include "agent/cuda/program/step.h"

/* For a call that orders, waits or transfers. */
struct step span_step_from_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Makes a copy do without the program's host memory. Returns why it cannot, or NULL. */
const char *span_step_leave_host(struct step *step, size_t *host_bytes);

/* Gives the round's steps their events, streams and host memory. */
bool span_steps_prepare(size_t host_bytes);
bool span_steps_issue(void);
void span_steps_release(void);
