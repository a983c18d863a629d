/* CUPTI's state belongs to a context. Where the real one corrupts memory, the double aborts. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/doubles/cupti_double.h"

static const char *const tool_names[] = { "the range profiler", "PC sampling", "SASS metrics" };
static bool is_enabled[CONTEXTS_MAX][TOOL_COUNT];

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

bool tool_enable(enum tool tool, CUcontext context)
{
	require_current(tool, context);
	if (tool_is_enabled(tool, context))
		return false;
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
	require(tool_is_enabled(tool, context), tool, "it is not enabled in this context");
	return context_index(context);
}

unsigned tool_disable(enum tool tool, CUcontext context)
{
	unsigned index = tool_use(tool, context);

	is_enabled[index][tool] = false;
	return index;
}

void tools_check_context_end(CUcontext context)
{
	for (enum tool tool = 0; tool < TOOL_COUNT; tool++)
		require(!tool_is_enabled(tool, context), tool,
			"it is still enabled as its context is destroyed");
}
