/* The program's devices and contexts, and what the agent keeps in each. */
#pragma once

#include "agent/base/vector.h"
#include "agent/cuda/driver/api.h"

struct program;

struct device {
	struct program *program;
	CUdevice ordinal;
	/* NULL until the present session's worker has heard of the device. */
	Acu__DevicePlan *plan;
	/* By Acu__CounterGroup, once they have been asked for. */
	Acu__WorkerReply *group_plans[ACU__COUNTER_GROUP__GUARD_COUNTER + 1];
	/* The last ordinal that a launch has got in this session. */
	uint32_t launch_count;
	/* Of this session. Even one pass then comes from a replay, since counting could hang it. */
	bool has_polling_kernel;
	size_t cache_bytes;
	/* Of all its compute units together, at their highest clock. */
	double cycles_per_ns;
	bool reaches_pageable_memory;
	/* CUPTI takes one choice of these for each device in the life of a process. */
	bool has_chosen_instruction_metrics;
	size_t instruction_metric_count;
	CUpti_SassMetrics_Config
		instruction_metrics[ACU__INSTRUCTION_COUNTER__IDEAL_SHARED_WAVEFRONTS + 1];
};

struct context {
	struct program *program;
	CUcontext handle;
	uint32_t id;
	/* NULL until a launch in it is profiled. */
	struct device *device;
	/* These are made when they are first needed, and go when the context does. */
	CUstream stream;
	CUfunction hash_kernel;
	CUfunction byte_restore_kernel;
	CUfunction search_kernel;
	/* Room for one job of any of these kernels. */
	CUdeviceptr job;
	CUdeviceptr eviction_buffer;
	/* For comparing its clock with the host's; see pauses.c. */
	CUevent clock_events[2];
	int64_t clocks_started_ns;
	/* CUPTI has state for counting instructions in it. */
	bool has_counted_instructions;
};

/* Adds the context if it is new. NULL without memory. */
struct context *context_find(struct program *program, CUcontext handle);
void context_forget(struct program *program, CUcontext handle);

/* Calls `visit` with each context current in turn. */
void context_visit_all(struct program *program, void (*visit)(struct context *context));

/* Makes the context current until context_leave(). */
bool context_enter(CUcontext handle);
void context_leave(void);

/* Work goes to the context of its stream, which need not be the current one. */
CUcontext context_of_stream(CUstream stream, CUcontext current);

/* Makes the private stream if need be. The context must be current. */
bool context_has_stream(struct context *context);

/* From PTX, into the current context. NULL if that fails. */
CUfunction context_load_kernel(const char *source, const char *name);

/*
 * Both poll, because work may be waiting for the very call that we are holding up. They are false
 * if it has not finished in that time.
 */
bool context_await_event(CUevent event, int64_t wait_ns);
bool context_drain_all(struct program *program, int64_t wait_ns);

/* Likewise if no other call is in progress, where a failure says only that the GPU is busy. */
bool context_try_drain(struct program *program, int64_t wait_ns);
