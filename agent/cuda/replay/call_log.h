/* The program's calls that a window or a range has recorded, and what it takes to issue them again.
 */
#pragma once

#include "agent/cuda/program/program.h"
#include "agent/cuda/program/step.h"

/* Something of the program's, and ours that takes its place. */
struct stand_in {
	uintptr_t theirs;
	void *ours;
};

typedef VECTOR(struct stand_in) stand_ins;

/* Host memory that a download writes to, some time after its call has returned. */
struct download {
	CUdeviceptr start;
	size_t bytes;
	struct step_queue queue;
};

struct call_log {
	VECTOR(struct step) steps;
	/* Of its copies to and from the host, and the pinned memory that stands in for that. */
	size_t host_bytes;
	unsigned char *staging;
	VECTOR(struct download) downloads;
	stand_ins events;
	/* For per-thread default streams, which only their own threads can name. */
	stand_ins streams;
};

/* Makes sure that call_log_append() will succeed, unless the log has `most_steps` already. */
bool call_log_reserve(struct call_log *log, size_t most_steps);

/* Takes over the step. */
void call_log_append(struct call_log *log, struct step *step);

/*
 * For a call that has returned, so that a wait comes after all that it waited for. A copy that
 * blocked is followed by such a wait. False if the log is full.
 */
bool call_log_append_call(struct call_log *log, const struct call_type *type, struct step *step,
			  size_t most_steps);

/*
 * Makes a copy do without the program's host memory, which may have changed by the replay, within
 * `most_bytes` for the whole log. A download that is not to be repeated becomes harmless.
 */
enum reason call_log_detach_from_host(struct call_log *log, const struct memory_map *map,
				      struct step *step, size_t most_bytes, bool repeats_downloads);

bool call_log_uses_stream(const struct call_log *log, CUstream stream);
bool call_log_uses_function(const struct call_log *log, CUfunction function);

/* Gives the steps their host memory. The context must be current from here on. */
bool call_log_stage(struct call_log *log);

/* Gives them their events and streams too, as call_log_issue() needs. */
bool call_log_prepare(struct call_log *log);

/* On the program's own streams, so that what ran side by side does so again. */
bool call_log_issue(const struct call_log *log, size_t first_step, size_t end_step);

void call_log_clear(struct call_log *log);
