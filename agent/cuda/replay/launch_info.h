/* A launch on its way in: whose it is, and what the filters make of it. Needs the call lock. */
#pragma once

#include "agent/cuda/program/program.h"
#include "agent/cuda/replay/call.h"

/* The pointers last only while the call lock is held. */
struct launch_info {
	struct program *program;
	const CUpti_CallbackData *data;
	struct launch_request request;
	/* Set by launch_info_identify(). A graph has no kernel, nor has one first seen in a
	 * capture. */
	struct context *context;
	struct kernel *kernel;
	const struct function *function;
	/* Of a graph's node: who captured it, or NULL. */
	const Acu__Caller *caller;
	/* The kernel has not been identified before. */
	bool is_first;
	/* See tuning.h. */
	bool is_tuning;
};

/* False if the driver is bound to refuse the call. */
bool launch_info_read(struct launch_info *info, struct program *program, const struct call *call);

/* After a kernel's first launch, this makes no driver call worth the name. */
bool launch_info_identify(struct launch_info *info);

/* Identifies it and enters its context, or else marks `call` as unidentified. */
bool launch_info_enter(struct launch_info *info, struct call *call);

/* Sets only the context, for work that is no launch. */
bool launch_info_find_context(struct launch_info *info);

/* Fills in the launch as far as the filters need it, and counts it. */
bool launch_info_passes_filter(const struct launch_info *info, struct launch *launch);

/* These two need the context to be current. */
void launch_info_describe(const struct launch_info *info, struct launch *launch);
bool launch_info_to_step(const struct launch_info *info, struct step *step);

/*
 * The globals of a kernel that is not identified matter to later windows. True if it has not been
 * launched before.
 */
bool launch_info_notice(const struct launch_info *info);
