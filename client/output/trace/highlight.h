/* Colours the slowest of any number of entries on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COLOUR_END "\033[0m"

/* Durations that differ by less than 1 in 64 may count as equal. */
#define HIGHLIGHT_STEP_BITS 6
#define HIGHLIGHT_BUCKET_COUNT ((65 - HIGHLIGHT_STEP_BITS) << HIGHLIGHT_STEP_BITS)

/* Starts out zeroed. */
struct highlight {
	/* Once concluded, each also counts the slower buckets. */
	uint64_t counts[HIGHLIGHT_BUCKET_COUNT];
};

/* For a terminal, unless NO_COLOR or TERM says otherwise. */
bool highlight_is_shown_on(FILE *out);

void highlight_add(struct highlight *highlight, uint64_t duration_ns);
void highlight_conclude(struct highlight *highlight);

/* Red among the slowest 5%, yellow among the slowest 25%, and otherwise "". */
const char *highlight_colour(const struct highlight *highlight, uint64_t duration_ns);
