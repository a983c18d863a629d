#pragma once

#include "tests/doubles/driver.h"

/* Every kernel is said to take this long, plus a nanosecond for each thread. */
#define BASE_DURATION_NS 1000

/* Set by the range profiler, in the doubles that have one. */
extern void (*count_kernel)(const struct executed_kernel *kernel);

/* Likewise: shows a kernel to the samplers of other processes. */
__attribute__((weak)) void log_kernel(const struct executed_kernel *kernel);

/* The file that stands for the counter hardware. */
int open_hardware(void);

bool has_fault(const char *name);

/* In the doubles that have source counters. */
__attribute__((weak)) void inspect_kernel(const struct executed_kernel *kernel);
__attribute__((weak)) void inspect_module(const CUpti_ModuleResourceData *module);

void activity_on_kernel(const struct executed_kernel *kernel);
void activity_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Kernels cannot be timed meanwhile. */
extern bool is_sampling_warps;
