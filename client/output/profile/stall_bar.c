#include "client/output/profile/stall_bar.h"

#include <math.h>

#define SHARED_LETTER '.'

/* The first of its name that is free, so that the commonest reasons get their initials. */
static char pick_letter(const char *reason, const char *taken)
{
	const char *const choices[] = { reason, G_CSET_A_2_Z };

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
		for (const char *at = choices[i]; *at; at++)
			if (g_ascii_isalpha(*at) && !strchr(taken, g_ascii_toupper(*at)))
				return g_ascii_toupper(*at);
	return SHARED_LETTER;
}

void stall_legend_init(struct stall_legend *legend, const struct listing *listing)
{
	legend->stalls = totals_by_stall(listing);
	legend->letters = g_malloc0(legend->stalls->len + 1);
	for (guint i = 0; i < legend->stalls->len; i++)
		legend->letters[i] =
			pick_letter(g_array_index(legend->stalls, struct stall_count, i).reason,
				    legend->letters);
}

void stall_legend_finish(struct stall_legend *legend)
{
	g_array_unref(legend->stalls);
	g_free(legend->letters);
}

static char letter_of(const struct stall_legend *legend, const char *reason)
{
	for (guint i = 0; i < legend->stalls->len; i++)
		if (g_array_index(legend->stalls, struct stall_count, i).reason == reason)
			return legend->letters[i];
	return SHARED_LETTER;
}

char *stall_bar_draw(const struct stall_legend *legend, const GArray *stalls, uint64_t full,
		     char bar[STALL_BAR_WIDTH + 1])
{
	size_t length = 0;
	double sum = 0;

	for (guint i = 0; full && i < stalls->len; i++) {
		const struct stall_count *stall = &g_array_index(stalls, struct stall_count, i);

		sum += (double)stall->samples;

		/* Any sample gets a letter, which names the row's main reason. */
		double end = fmax(round(sum * STALL_BAR_WIDTH / (double)full), sum > 0);
		while ((double)length < end && length < STALL_BAR_WIDTH)
			bar[length++] = letter_of(legend, stall->reason);
	}
	bar[length] = '\0';
	return bar;
}
