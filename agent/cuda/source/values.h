/* What a source pass reads of one launch, and the binaries that it refers to, for the worker. */
#pragma once

#include "agent/cuda/program/program.h"

struct value {
	uint32_t binary;
	/* CUPTI's own string. */
	const char *symbol;
	uint32_t offset;
	uint32_t counter;
	uint64_t amount;
};

struct values {
	struct program *program;
	/* Where acu looks for binaries to decode. Empty if it wants none. */
	const char *binary_folder;
	size_t saved_bytes;
	VECTOR(uint32_t) binaries, functions, offsets, counters;
	VECTOR(uint64_t) amounts;
	enum reason missing_reason;
	/* Most values are of the same function as the one before. */
	const char *last_symbol;
	const struct function *last_function;
};

/* Lets acu begin to decode these kernels, ahead of their values. */
void values_announce(struct values *values, uint32_t device, const struct function **functions,
		     size_t count);

void values_add(struct values *values, struct value value);

/* Sends them, or else why they are missing, and forgets them. */
void values_send(struct values *values, Acu__SourceValues message, enum reason missing_reason);

void values_finish(struct values *values);
