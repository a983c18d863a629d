/*
 * The process's hold on a device's counters: acud's lease and a route to them, which come and go
 * together. Starting them takes up to 0.5 s, so they are kept between windows that are counted in
 * place. A replay starts them anew for each plan that they are not set up for.
 */
#pragma once

#include "agent/cuda/source/source.h"

#define REFUSAL_BYTES 512

enum counted {
	/* Each launch by itself; see counters_mark_kernel(). */
	COUNT_KERNELS,
	/* All the work between counters_push_range() and counters_pop_range() as one. */
	COUNT_USER_RANGES,
};

enum kernel_mark {
	KERNEL_BEGINS,
	KERNEL_ENDS,
	KERNEL_WAS_NOT_LAUNCHED,
};

struct counter_image {
	uint8_t *bytes;
	size_t size;
};

/* See source_enable_sampler(). */
enum sampler_use {
	SAMPLER_OFF,
	/* The passes are the program's own run. */
	SAMPLER_IN_COUNTED_RUN,
	/* It only learns of new kernels, and leaves them concurrent. */
	SAMPLER_IDLE,
};

struct counter_setup {
	/* The device's own, or that of one of its groups. */
	const Acu__DevicePlan *plan;
	enum counted counted;
	/* The most launches that a pass may count. */
	unsigned capacity;
	enum sampler_use sampler;
	/* In a replay: only marked kernels count. It is cleared if CUPTI refuses. */
	bool is_selective;
};

struct counters {
	/* The one that has them, or NULL. */
	struct context *context;
	struct counter_setup setup;
	/* The setup's, or less if that would take too much memory. */
	unsigned capacity;
	unsigned next_pass;
	int64_t held_since_ns;
	Acu__SourcePass source_pass;
	bool is_in_pass;
	/* In a replay, no work has been queued since the last counted launch. */
	bool has_only_idled;
	/* By warp sampling, or after selective passes. The next rewind then starts them anew. */
	bool is_stopped;

	/* What was measured. */
	struct counter_image image;
	/* For the range profiler: it stands in until the first pass shows how large the image is.
	 */
	struct counter_image placeholder;
	CUpti_RangeProfiler_Object *profiler;
	bool was_busy;
	/* For the selective profiler. */
	struct counter_image scratch;
	bool has_session;
	bool has_selection_failed;
	struct source source;

	/* acud has turned a step down since they were acquired. */
	bool is_refused_by_daemon;
	/* They are not asked for again until then, so that not every launch pays for a try. */
	int64_t retry_ns;
	enum reason last_failure;
	/* The driver's or acud's words for the latest REASON_COUNTERS_REFUSED, and all earlier
	 * ones. */
	char refusal[REFUSAL_BYTES];
	VECTOR(char *) refusals;
};

/* After a failure they are not asked for again at once. Returns its reason until then. */
enum reason counters_why_not_now(const struct counters *counters);

/* For a step that has failed, as acud may have been the cause. */
static inline enum reason counters_refusal_or(const struct counters *counters, enum reason why)
{
	return counters->is_refused_by_daemon ? REASON_COUNTERS_REFUSED : why;
}

/* Whether a selective setup is worth asking for. */
static inline bool counters_can_select(const struct counters *counters)
{
	return api.has_selection && !counters->has_selection_failed;
}

/* Whether counters_acquire() would have nothing to do. */
bool counters_serve(const struct counters *counters, const struct context *context,
		    struct counter_setup setup);

/* Keeps the lease if it only takes another setup. The context must be current. */
enum reason counters_acquire(struct counters *counters, struct context *context,
			     struct counter_setup setup);

/* Holds the lease with the counters and the warp sampler off, so that kernels can be timed. */
enum reason counters_pause(struct counters *counters, struct context *context);

/* Safe whether or not they are held. */
void counters_release(struct counters *counters);

/* Asks acud whether another process waits for the lease. */
bool counters_are_wanted(void);

/* The words for a reason, which last until counters_finish(). NULL for NO_REASON. */
const char *counters_explain(struct counters *counters, enum reason reason);

/*
 * Drops what was measured, and runs empty passes until `pass` is next. After a failure of this or
 * a pass, release the counters.
 */
bool counters_rewind_to(struct counters *counters, unsigned pass);

/*
 * Makes the passes from now on of this kind, or with NO_SOURCE_PASS those of the plan again.
 * Sampling warps stops the counters and drops what they measured.
 */
void counters_choose(struct counters *counters, Acu__SourcePass source_pass);

/* User ranges and device-wide counters would include the slow start of a pass's first launch. */
static inline bool counters_need_opening_launch(const Acu__DevicePlan *plan, enum counted counted)
{
	return counted == COUNT_USER_RANGES || plan->is_device_wide;
}

/* Makes that launch, if the context has the agent's code. */
bool counters_start_pass(struct counters *counters);

/* `launch_count` matters only in the first pass since the rewind. */
bool counters_stop_pass(struct counters *counters, bool is_first, unsigned launch_count);

/* Both wait for the GPU. */
bool counters_push_range(struct counters *counters, unsigned index);
bool counters_pop_range(struct counters *counters);

/* Goes around each launch of a kernel. In a pass, the kernel has finished after its end mark. */
bool counters_mark_kernel(struct counters *counters, enum kernel_mark mark);

/* Sends what was measured. False if it does not hold exactly one range for each launch. */
bool counters_send(struct counters *counters, unsigned launch_count);

/* Once they are released. */
void counters_finish(struct counters *counters);
