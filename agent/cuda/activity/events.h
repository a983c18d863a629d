/* CUPTI's activity records, turned into a trace's events on the thread that delivers them. */
#pragma once

#include "agent/cuda/activity/call_names.h"
#include "agent/cuda/program/program.h"

#define SWITCH_TIMES_MAX 256

struct events {
	struct program *program;
	/* As trace_kinds in the settings. */
	unsigned kinds;
	/* Whether CUPTI is to record these too. */
	bool has_allocations;
	bool has_migrations;
	bool has_tried_migrations;
	/*
	 * CUPTI drops the latest migrations when their records are turned off, so they stay on, and
	 * these tell which to keep: when the trace went on, off, on and so forth, in a ring.
	 */
	_Atomic int64_t switch_times[SWITCH_TIMES_MAX];
	_Atomic uint64_t switch_count;
	int64_t clock_offset_ns;
	/* Its driver calls are ours. */
	atomic_uint own_thread;
	/* How many kernels have had a record, finished or not. */
	_Atomic uint64_t kernel_count;
	struct call_names call_names;
	char batch_name[64];
};

CUptiResult events_open(struct events *events, struct program *program, unsigned kinds);

/* Of the kinds that the session has. Work that is under way is still delivered. */
CUptiResult events_switch(struct events *events, bool is_on);

/* Like turning them off, but work that is under way keeps its later migrations too. */
void events_stop(struct events *events);

/* Once the program has managed memory, as following it slows the driver's handling of faults. */
void events_add_migrations(struct events *events);

/* Adds the beginning or the end of a context, which has no record of its own. */
void events_add_context(const struct events *events, const struct context *context,
			bool is_created);

/* It has the device introduced to the worker, even while the trace is off. */
void events_add_live_start(const struct events *events, CUcontext context, uint64_t id);

void events_close(struct events *events);
