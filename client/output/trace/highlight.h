/* Colours the slowest of any number of entries on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COLOUR_END "\033[0m"

/* Durations that differ by less than 1 in 64 may count as equal. */
#define SLOWNESS_STEP_BITS 6
#define SLOWNESS_BUCKET_COUNT ((65 - SLOWNESS_STEP_BITS) << SLOWNESS_STEP_BITS)

/* Starts out zeroed. */
struct slowness {
	/* Once concluded, each also counts the slower buckets. */
	uint64_t counts[SLOWNESS_BUCKET_COUNT];
};

/* For a terminal, unless NO_COLOR or TERM says otherwise. */
bool slowness_is_shown_on(FILE *out);

void slowness_add(struct slowness *slowness, uint64_t duration_ns);
void slowness_conclude(struct slowness *slowness);

/* Red among the slowest 5%, yellow among the slowest 25%, and otherwise "". */
const char *slowness_colour(const struct slowness *slowness, uint64_t duration_ns);
