/* A nameless file for counter data that waits for more passes: megabytes for each launch. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SPILL_MAX_BYTES (64ULL << 30)

/* Starts out zeroed, which is empty. */
struct spill_slot {
	uint64_t offset;
	size_t size;
};

/* The file is made on first use. */
struct spill *spill_create(uint64_t max_bytes);
void spill_destroy(struct spill *spill);

/* These two return NULL, or a clause that says what went wrong and is never freed. */
const char *spill_write(struct spill *spill, struct spill_slot *slot, const GByteArray *bytes);
const char *spill_read(const struct spill *spill, const struct spill_slot *slot, GByteArray *bytes);

/* Empties the slot, and lets another take its place in the file. */
void spill_release(struct spill *spill, struct spill_slot *slot);
