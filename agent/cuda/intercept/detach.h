/*
 * Takes CUPTI out of a process in which nothing more will be profiled. Merely turning callbacks off
 * leaves every launch slower, once counters have been used.
 */
#pragma once

#include "agent/cuda/driver/calls.h"

/* Call this, with the gate, at every tick from the moment that the work is done. */
void retirement_offer(void);
bool retirement_is_wanted(void);

/* For the exit of a call, with the gate. If true, give up the gate and call retirement_carry_out().
 */
bool retirement_is_safe(enum call_kind kind);
void retirement_carry_out(void);

/* For the entry of a call meanwhile, without the gate. Holds up those that it would spoil. */
void retirement_let_finish(enum call_kind kind);
