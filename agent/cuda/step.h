/* One launch, fill or copy, kept so that it can be issued again. */
#pragma once

#include "agent/cuda/calls.h"
#include "agent/cuda/kernel.h"

/* The target's own arguments, valid during its call. */
struct launch_request {
	CUfunction handle;
	CUlaunchConfig config;
	bool is_cooperative;
	void **parameters;
	void **extra;
};

struct step {
	enum call_kind kind;

	/* A launch. */
	const struct kernel *kernel;
	CUlaunchConfig config;
	unsigned char *arguments;
	void **argument_pointers;

	/* A fill or a copy. */
	CUdeviceptr to;
	CUdeviceptr from;
	unsigned value;
	size_t bytes;
};

/* False if the driver is bound to refuse the call. */
bool launch_request_read(struct launch_request *request, enum call_kind kind,
			 const void *parameters);

/* False if the arguments are missing, or without memory. */
bool step_from_launch(struct step *step, const struct kernel *kernel,
		      const struct launch_request *request);
struct step step_from_transfer(enum call_kind kind, const void *parameters);

/* The aligned 64-bit words of a launch's arguments, any of which may be a pointer. */
size_t step_word_count(const struct step *step);
CUdeviceptr step_word(const struct step *step, size_t index);

CUresult step_issue(const struct step *step, CUstream stream);
void step_finish(struct step *step);
