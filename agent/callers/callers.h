/*
 * Who makes a launch: the operator, the module and the line, or a native function. Nothing here
 * takes the GIL or runs the program's code. Safe from any thread.
 */
#pragma once

#include "agent/callers/caller_table.h"

/* An operator that has ended on the calling thread. */
struct ended_operator {
	const char *name;
	uint32_t caller;
	/* As a TraceBatch has it. */
	uint64_t correlation;
	/* By clock_now_ns(). */
	int64_t start_ns;
	int64_t end_ns;
};

struct operator_sink {
	bool (*is_on)(void);
	void (*add)(const struct ended_operator *ended);
};

/* `sink` may be NULL. It gets the outermost operators, and those that gave a device work. */
void callers_start(const struct operator_sink *sink);

/* Once it returns, the sink is left alone. */
void callers_stop(void);

bool callers_are_on(void);

/*
 * Before each launch, as PyTorch may be loaded late. It may wait for the loader, so hold no lock
 * that a library's constructor could need.
 */
void callers_look_for_torch(void);

/* For a launch on this thread now. `kernel` is its symbol, or NULL. NULL if nothing is known. */
const Acu__Caller *callers_find(const char *kernel);

static inline uint32_t caller_id(const Acu__Caller *caller)
{
	return caller ? caller->id : 0;
}
