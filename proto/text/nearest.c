#include "proto/text/nearest.h"

#include <glib.h>

/* Longer names are compared by their beginning. */
#define COMPARED_BYTES 160

static size_t edit_distance(const char *from, const char *to)
{
	size_t from_length = strnlen(from, COMPARED_BYTES);
	size_t to_length = strnlen(to, COMPARED_BYTES);
	size_t row[COMPARED_BYTES + 1] = { 0 };

	for (size_t j = 0; j <= to_length; j++)
		row[j] = j;
	for (size_t i = 0; i < from_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < to_length; j++) {
			size_t replaced =
				diagonal + (g_ascii_tolower(from[i]) != g_ascii_tolower(to[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
		}
	}
	return row[to_length];
}

void nearest_init(struct nearest *nearest, const char *wanted)
{
	/* A name that differs in more than half its letters is no help. */
	*nearest = (struct nearest){ .wanted = wanted, .distance = strlen(wanted) / 2 + 1 };
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t distance = edit_distance(nearest->wanted, candidate);

	if (distance < nearest->distance) {
		nearest->distance = distance;
		nearest->best = candidate;
	}
}

bool names_are_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "_");
		b += strspn(b, "_");
		if (g_ascii_tolower(*a) != g_ascii_tolower(*b) || !*a)
			return *a == *b;
	}
}
