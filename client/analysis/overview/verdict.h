/* What holds a program back as a whole, and why one can tell. */
#pragma once

#include "client/analysis/overview/overview.h"

struct verdict_text {
	/* "host", "launches", "copies", "communication" or "kernels"; NULL if it cannot be told. */
	const char *bound;
	char *title;
	/* Sentences. */
	GPtrArray *evidence;
};

void verdict_init(struct verdict_text *verdict, const struct overview *overview);
void verdict_finish(struct verdict_text *verdict);
