/* CUPTI's state belongs to a context. Where the real one corrupts memory, the double aborts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/cupti_double.h"

static const char *const tool_names[] = { "the range profiler", "PC sampling", "SASS metrics" };
static bool is_enabled[CONTEXTS_MAX][TOOL_COUNT];

/* SASS metrics keep state for a context, which goes with it only if they are enabled just then. */
static bool has_sass_state[CONTEXTS_MAX];

static bool has_exit_handler, has_shut_down;

static void require(bool holds, enum tool tool, const char *complaint)
{
	if (holds)
		return;
	fprintf(stderr, "CUPTI double: misuse of %s: %s\n", tool_names[tool], complaint);
	abort();
}

static void require_current(enum tool tool, CUcontext context)
{
	require(context && context->is_alive, tool, "its context has ended");
	require(context == context_current(), tool, "another context is current");
}

static void shut_down(void)
{
	has_shut_down = true;
	tools_drop_sass_state();
}

void tools_add_exit_handler(void)
{
	has_exit_handler = !atexit(shut_down);
}

bool tool_enable(enum tool tool, CUcontext context)
{
	require(!has_shut_down, tool, "its exit handler has run");
	if (!has_exit_handler)
		tools_add_exit_handler();
	if (tool != TOOL_SASS_METRICS)
		require_current(tool, context);
	if (tool_is_enabled(tool, context))
		return false;
	has_sass_state[context_index(context)] |= tool == TOOL_SASS_METRICS;
	return is_enabled[context_index(context)][tool] = true;
}

bool tool_is_enabled(enum tool tool, CUcontext context)
{
	return is_enabled[context_index(context)][tool];
}

bool tool_is_enabled_anywhere(enum tool tool)
{
	for (size_t i = 0; i < CONTEXTS_MAX; i++)
		if (is_enabled[i][tool])
			return true;
	return false;
}

unsigned tool_use(enum tool tool, CUcontext context)
{
	require_current(tool, context);
	require(!has_shut_down, tool, "its exit handler has run");
	require(tool_is_enabled(tool, context), tool, "it is not enabled in this context");
	return context_index(context);
}

unsigned tool_disable(enum tool tool, CUcontext context)
{
	unsigned index = tool_use(tool, context);

	is_enabled[index][tool] = false;
	return index;
}

void tools_drop_sass_state(void)
{
	memset(has_sass_state, 0, sizeof(has_sass_state));
}

void tools_check_context_end(CUcontext context)
{
	unsigned index = context_index(context);

	require(!has_sass_state[index] || is_enabled[index][TOOL_SASS_METRICS], TOOL_SASS_METRICS,
		"their state outlives its context");
	has_sass_state[index] = is_enabled[index][TOOL_SASS_METRICS] = false;
	for (enum tool tool = 0; tool < TOOL_COUNT; tool++)
		require(!tool_is_enabled(tool, context), tool,
			"it is still enabled as its context is destroyed");
}
