#include "client/output/trace/highlight.h"

#include <glib.h>
#include <unistd.h>

#define RED "\033[31m"
#define YELLOW "\033[33m"
#define RED_PERCENT 5
#define YELLOW_PERCENT 25

bool highlight_is_shown_on(FILE *out)
{
	const char *refusal = g_getenv("NO_COLOR");

	return isatty(fileno(out)) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb");
}

static size_t bucket_of(uint64_t duration_ns)
{
	size_t shift = g_bit_storage(duration_ns >> HIGHLIGHT_STEP_BITS) - 1;

	return (shift << HIGHLIGHT_STEP_BITS) + (duration_ns >> shift);
}

void highlight_add(struct highlight *highlight, uint64_t duration_ns)
{
	highlight->counts[bucket_of(duration_ns)]++;
}

void highlight_conclude(struct highlight *highlight)
{
	for (size_t i = HIGHLIGHT_BUCKET_COUNT - 1; i > 0; i--)
		highlight->counts[i - 1] += highlight->counts[i];
}

const char *highlight_colour(const struct highlight *highlight, uint64_t duration_ns)
{
	uint64_t all = highlight->counts[0], as_slow = highlight->counts[bucket_of(duration_ns)];

	if (as_slow == all)
		return "";
	/* The shares are rounded up, so that a short table has a slowest entry too. */
	if ((as_slow - 1) * 100 < all * RED_PERCENT)
		return RED;
	return (as_slow - 1) * 100 < all * YELLOW_PERCENT ? YELLOW : "";
}
