#include "agent/session/session.h"

#include "agent/ranges/ranges.h"
#include "agent/trace/trace.h"

void session_add_runtime(const struct runtime *runtime)
{
	runtime->begin();
}

void session_join_trace(const Acu__Settings *settings)
{
	if (trace_join(settings))
		ranges_trace_early_ones();
}

void session_finish_trace(void)
{
	ranges_trace_open_ones();
	trace_finish();
}
