/*
 * The time that the GPU stood idle because the agent held a call up. It is taken off what the
 * program reads from its events, so that a tuner sees the times of its own work. Needs the call
 * lock.
 */
#pragma once

#include "agent/cuda/program/step.h"

struct pauses {
	int64_t total_ns;
	int64_t long_one_ended_ns;
	/* From when a held call would have given the GPU work. 0 unless it is known to be idle. */
	int64_t idle_since_ns;
	/* The work since it was last idle. The program's waits show its end if it has one stream.
	 */
	uint64_t work_count;
	bool has_several_streams;
	struct step_queue queue;
	/* A tree, of the events that the program has recorded. */
	void *events;
};

void pauses_note_idle(struct pauses *pauses);

/* On entry to a call that may give the GPU work. `queue` is NULL if that is not known. */
void pauses_note_work(struct pauses *pauses, const struct step_queue *queue);

/* The program's wait has returned. `work_count` is as it was when the wait began. */
void pauses_note_wait(struct program *program, const struct step *wait, uint64_t work_count);

/* Before slow work that does not wait for the GPU itself: finds out whether that is idle. */
void pauses_expect(struct program *program, int64_t wait_ns);

/* The agent is about to let a call go on that it has held since then. */
void pauses_end(struct program *program, int64_t held_since_ns);

/* An event that is recorded in a capture is forgotten, as it is not known when it will occur. */
void pauses_note_event(struct pauses *pauses, const struct step *record, bool is_in_capture);

void pauses_correct(const struct pauses *pauses, const cuEventElapsedTime_params *call);

/* Whether the program may be about to read events that lie around a long pause. */
bool pauses_may_need_correction(const struct pauses *pauses);
