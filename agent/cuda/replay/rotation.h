/*
 * The launches of one kernel and shape, or of one graph. Where they are not replayed, each collects
 * a pass that the earlier ones lack, and the worker puts the passes together.
 */
#pragma once

#include "agent/cuda/program/step.h"

/* Once they have waited so often, the launches of a kernel and shape are only timed. */
#define WAITS_MAX 2

struct rotation {
	uint64_t key;
	uint32_t id;
	/* A launch used pinned or managed memory that its arguments did not point to. */
	bool touches_host;
	/* Why replay has been given up for these launches. */
	enum reason hazard;
	/* How often one seemed to wait for the program or for later work. */
	unsigned waits;
	/* Of a graph; see wait_check.h. */
	unsigned checked_forms;
	unsigned failures;
	uint64_t failed_window;
	/*
	 * How many kernels and shapes, this one included, share the blame for a window that used
	 * host memory. 0 if it is not among them.
	 */
	unsigned suspects;
	bool has_spared_host;
	/* The latest window that has counted it among its suspects. */
	uint64_t suspect_window;
	bool was_replayed;
	bool is_code_announced;
	/* Those that have had the source passes. */
	unsigned source_launches;
	/* Launches in the latest window that counted any in the program's own run. */
	uint64_t window;
	unsigned repeats;
	/* See rotations.era. */
	uint32_t era;
	bool has_been_fast;
	unsigned missing;
	unsigned pass_count;
	bool has_pass[];
};

struct rotations {
	/* A tree, by key. */
	void *known;
	uint32_t count;
	/* How many launches in a row were counted although their rotation had every pass. */
	unsigned needless_count;
	/* Launches of this era with only fast counters, and the passes that their rotations have.
	 */
	uint64_t fast_count;
	uint64_t lent_passes;
	/* It moves on after many such launches, and complete rotations then begin anew. */
	uint32_t era;
};

/* Lasts until rotations_finish(). NULL beyond the limit. */
struct rotation *rotations_find(struct rotations *rotations, const struct context *context,
				const struct step *step);
void rotations_finish(struct rotations *rotations);

/* The pass for a window that opens with such a launch. `next` costs the least. */
unsigned rotation_choose_pass(const struct rotation *rotation, unsigned next);

/* Whether a launch is well spent in a window that collects `pass`. */
bool rotation_suits(const struct rotation *rotation, uint64_t window, unsigned pass);

/* Whether the launch can do with fast counters, as the latest ones all had their passes. */
bool rotations_are_settled(const struct rotations *rotations, const struct rotation *rotation);

/* For a launch that has been counted in place. */
void rotations_add_pass(struct rotations *rotations, struct rotation *rotation, uint64_t window,
			unsigned pass);
void rotations_add_fast_pass(struct rotations *rotations, struct rotation *rotation);

/* `why` is the reason that a window with such a launch was not replayed after all. */
void rotation_note_outcome(struct rotation *rotation, uint64_t window, enum reason why);
