#pragma once

#include "tests/doubles/driver_queue.h"

/* Every kernel is said to take this long, plus a nanosecond for each thread. */
#define BASE_DURATION_NS 1000

/* Set by the range profiler, in the doubles that have one. */
extern void (*count_kernel)(const struct executed_kernel *kernel);

/* Of the older profiling interface, which the range profiler serves. */
extern enum session_counting {
	NO_SESSION,
	SESSION_DISABLED,
	SESSION_ENABLED
} session_counting;

/* In the same doubles: shows a kernel to the samplers of other processes. */
__attribute__((weak)) void log_kernel(struct executed_kernel *kernel);

/* The file that stands for the counter hardware. */
int open_hardware(void);

bool has_fault(const char *name);

/* Appends to the file that the variable names, if it is set. */
void log_number(const char *variable, size_t number, const char *ending);

/* Of the plan that this process made last. */
void first_pass_note_plan(const uint8_t *configuration, size_t bytes);
bool first_pass_has(const char *metric);

/* In the doubles that have source counters. */
__attribute__((weak)) void inspect_kernel(const struct executed_kernel *kernel);
__attribute__((weak)) void inspect_module(const CUpti_ModuleResourceData *module);

void activity_on_kernel(const struct executed_kernel *kernel);
void activity_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* What is enabled for one context. Misuse aborts. */
enum tool {
	TOOL_RANGE_PROFILER,
	/* Kernels cannot be timed meanwhile. */
	TOOL_PC_SAMPLING,
	TOOL_SASS_METRICS,
	TOOL_COUNT
};

/* False if it is enabled already. */
bool tool_enable(enum tool tool, CUcontext context);
bool tool_is_enabled(enum tool tool, CUcontext context);
bool tool_is_enabled_anywhere(enum tool tool);
/* Both return the context's index. */
unsigned tool_use(enum tool tool, CUcontext context);
unsigned tool_disable(enum tool tool, CUcontext context);
void tools_drop_sass_state(void);
/* The first tool adds one, and the first start of the counters another. No tool outlasts either. */
void tools_add_exit_handler(void);
void tools_check_context_end(CUcontext context);

const char *double_chip(void);
