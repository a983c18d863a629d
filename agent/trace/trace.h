/* What this process traces, and when. Safe from any thread. */
#pragma once

#include "agent/callers/callers.h"
#include "agent/trace/outbox.h"

/* Each runtime calls this with its welcome, whose settings must last. True for the first. */
bool trace_join(const Acu__Settings *settings);

/* Whether the session has the kind at all. Never in a forked child, or once the worker is gone. */
bool trace_has(Acu__TraceKind kind);

/* Whether collection is on. */
bool trace_is_on(void);

/* The program has called profiler start or stop. False if that changes nothing. */
bool trace_switch(bool is_on);

/* The process has entered or left the ranges that the trace is limited to. */
void trace_bound(bool is_within_ranges);

/* Nanoseconds since 1970, by a clock that never steps. */
int64_t trace_now_ns(void);
int64_t trace_time_of(int64_t monotonic_ns);

/* Linux's id of the calling thread. */
uint32_t trace_thread(void);

/* For a forked child, whose thread has another id. */
void trace_forget_thread(void);

/* Adds the event if the session has its kind. */
void trace_add(const struct trace_event *event);

/* For callers_start(). */
extern const struct operator_sink trace_operators;

/* Marks the time since collection was switched off, if it is, as a gap. */
void trace_finish(void);

/* Once no other thread adds events: finishes the trace, if there is one, and delivers it. */
void trace_close(void);
