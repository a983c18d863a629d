/* Sorts any number of intervals in bounded memory, through sorted runs in a temporary file. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Twice this many intervals take 20 MiB. */
#define SORTER_RUN_LENGTH (1 << 18)
#define SORTER_TAG_COUNT 3

struct tagged_interval {
	uint64_t start_ns;
	uint64_t duration_ns;
	/* The caller's. One that is near that of the interval before takes the least room. */
	uint64_t tags[SORTER_TAG_COUNT];
};

struct sorter;

/* `run_length` intervals are sorted in memory at a time. */
struct sorter *sorter_create(size_t run_length);
void sorter_destroy(struct sorter *sorter);

/* Not after the first sorter_next(). */
void sorter_add(struct sorter *sorter, const struct tagged_interval *interval);

/* By start, then the longer first, then as they were added. False at the end or on failure. */
bool sorter_next(struct sorter *sorter, struct tagged_interval *interval);

/* False if the temporary file has failed. */
bool sorter_check(const struct sorter *sorter, GError **error);
