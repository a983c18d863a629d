#include "daemon/user/session/hang.h"

#define NAME_BYTES_SHOWN 200

static char *name_work(const Acu__Hang *hang, const Acu__Function *function)
{
	if (hang->unit == ACU__UNIT__GRAPH)
		return g_strdup("A graph");
	return g_strdup_printf("%s \"%.*s\"", hang->unit == ACU__UNIT__RANGE ? "Range" : "Kernel",
			       NAME_BYTES_SHOWN, function->name);
}

static const char *suggest_way_out(const Acu__Hang *hang, Acu__Settings__ReplayMode mode)
{
	if (hang->is_node)
		return "If it waits for another node of its graph, use --graph-profiling graph.";
	if (hang->unit == ACU__UNIT__KERNEL)
		return "If it waits for another kernel, use --replay-mode range. "
		       "If it waits for the host or another process, use --replay-mode app-range, "
		       "or --collectives NAME to only time it.";
	if (hang->is_idle || mode == ACU__SETTINGS__REPLAY_MODE__APP_RANGE)
		return "If it waits for another process, define ranges in only one of the two.";
	return "If it waits for work outside it, for the host or for another process, use "
	       "--replay-mode app-range.";
}

void hang_report(struct recorder *recorder, const Acu__Hang *hang, const Acu__Function *function,
		 pid_t pid, const Acu__Settings *settings)
{
	g_autofree char *work = name_work(hang, function);
	g_autofree char *text =
		g_strdup_printf("%s of process %d has not finished in %u s%s. %s%s", work, pid,
				hang->seconds, hang->is_final ? ", so acu ends the program" : "",
				suggest_way_out(hang, settings->replay_mode),
				settings->watchdog_seconds && !hang->is_idle
					? " If it is merely long, use --watchdog 0."
					: "");

	if (hang->is_final)
		recorder_abort(recorder, "%s", text);
	else
		recorder_note(recorder, false, "%s", text);
}
