/*
 * Viewers drop a slice that overlaps another of its thread without nesting. So a track has as many
 * lanes as that takes, and each is a thread to them.
 */
#pragma once

#include "client/output/timeline/event_writer.h"

#define LANES_MAX 65536
#define LANES_PER_TRACK_MAX 256
#define LANE_DEPTH_MAX 64

/* From the top of a group. The overlap analysis comes below them all. */
enum layer {
	LAYER_GAPS,
	LAYER_STARTED_RANGES,
	LAYER_PUSHED_RANGES,
	LAYER_OPERATORS,
	LAYER_CALLS,
	LAYER_CONTEXTS,
	LAYER_STREAM,
	LAYER_COMMUNICATION,
	LAYER_MIGRATIONS,
	LAYER_COUNT
};

/* Tracks of operators lie among those of pushed ranges. */
#define LAYER_ORDER(layer) ((uint64_t)((layer) - ((layer) >= LAYER_OPERATORS)) * LANES_MAX)

struct track_key {
	uint32_t pid;
	enum layer layer;
	/* A thread or a stream. */
	uint64_t number;
	uint64_t context;
};

struct laid_slice {
	/* From 1; 0 for none. */
	uint32_t lane;
	/* A time at which a viewer finds this slice, and not a neighbour that touches it. */
	uint64_t anchor_ns;
};

struct lanes *lanes_create(struct event_writer *writer);
void lanes_destroy(struct lanes *lanes);

/* Slices come by start, and the longer first. Beyond the limits, one gets no lane. */
struct laid_slice lanes_lay(struct lanes *lanes, const struct track_key *key, uint64_t start_ns,
			    uint64_t duration_ns);

/* The slice of the track that started last among those that are still open. */
struct laid_slice lanes_innermost(struct lanes *lanes, const struct track_key *key,
				  uint64_t now_ns);

struct place lanes_place(const struct lanes *lanes, uint32_t lane);

/* For g_free(). */
char *track_name(const struct track_key *key);
