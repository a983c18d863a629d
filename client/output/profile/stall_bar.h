/* Bars of letters, one letter for each stall reason, that need no colour. */
#pragma once

#include "client/code/totals.h"

#define STALL_BAR_WIDTH 16

struct stall_legend {
	/* Of struct stall_count: the whole launch's. */
	GArray *stalls;
	/* One for each of those. */
	char *letters;
};

void stall_legend_init(struct stall_legend *legend, const struct listing *listing);
void stall_legend_finish(struct stall_legend *legend);

/* Returns `bar`. `stalls` is of struct stall_count; `full` samples would fill the width. */
char *stall_bar_draw(const struct stall_legend *legend, const GArray *stalls, uint64_t full,
		     char bar[STALL_BAR_WIDTH + 1]);
