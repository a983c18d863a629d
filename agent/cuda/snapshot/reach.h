/* For --replay-memory reached: chooses the pieces that launches are likely to write. */
#pragma once

#include "agent/cuda/program/step.h"
#include "agent/cuda/snapshot/piece.h"

struct reach {
	const struct memory_map *map;
	/* In address order. */
	struct piece *pieces;
	size_t piece_count;
	/* Of the device's memory: what is left for copies, and what there was at first. */
	size_t room;
	size_t opening_room;
};

/* These mark pieces as wanted. The first two are all or nothing. */
bool reach_want_all(struct reach *reach);
bool reach_want_address(struct reach *reach, CUdeviceptr address);

/* False if some of what the step points to does not fit. */
bool reach_want_step(struct reach *reach, const struct step *step);
