/* Picks the name that a user most likely meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct nearest {
	const char *wanted;
	/* The closest candidate so far, or NULL while none is close. Not a copy. */
	const char *best;
	size_t distance;
};

void nearest_init(struct nearest *nearest, const char *wanted);
void nearest_offer(struct nearest *nearest, const char *candidate);

/* Equal but for case and underscores. */
bool names_are_alike(const char *a, const char *b);
