/* What is most worth doing about a program, with a command for each. */
#pragma once

#include "client/analysis/overview/overview.h"

#define NEXT_STEPS_MAX 3
#define NEXT_STEP_COMMAND_COLUMNS 112

struct next_step {
	char *title;
	char *text;
	/* The most that it can save. */
	double stake_ns;
	char *command;
	/* Its row among the kernels, or -1, and the advice that it repeats, or NULL. */
	int kernel;
	const struct finding *finding;
};

/* Of struct next_step, the most valuable first, for g_array_unref(). `labels` are the kernels'. */
GArray *next_steps_choose(const struct overview *overview, const GPtrArray *labels);
