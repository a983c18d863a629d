/* A launch on its way in: whose it is, and what the filters make of it. Needs the gate. */
#pragma once

#include "agent/cuda/program/step.h"
#include "agent/session/launch.h"

/* The pointers last only while the gate is held. */
struct sighting {
	const CUpti_CallbackData *call;
	struct launch_request request;
	/* Set by sighting_identify(). A graph has no kernel. */
	struct context *context;
	const struct kernel *kernel;
	const struct function *function;
};

/* False if the driver is bound to refuse the call. */
bool sighting_read(struct sighting *seen, CUpti_CallbackId id, const CUpti_CallbackData *call);

/* After a kernel's first launch, this makes no driver call worth the name. */
bool sighting_identify(struct sighting *seen);

/* Sets only the context, for work that is no launch. */
bool sighting_find_context(struct sighting *seen);

/* Fills in the launch as far as the filters need it, and counts it. */
bool sighting_passes_filter(const struct sighting *seen, struct launch *launch);

/* These two need the context to be current. */
void sighting_describe(const struct sighting *seen, struct launch *launch);
bool sighting_to_step(const struct sighting *seen, struct step *step);

/* Gives up the gate until no other call is in progress, or for a bounded time. */
void sighting_wait_for_other_calls(void);

/* Why no work can get counters at this moment, or NULL. */
const char *sighting_why_no_counters(void);
