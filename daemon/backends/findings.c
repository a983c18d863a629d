#include "daemon/backends/findings.h"

#include "daemon/backends/managed_device.h"
#include "daemon/base/process.h"
#include "proto/support/clock.h"

/* Trying a GPU's counters takes about a second. */
#define LAST_START_NS (900 * NS_PER_MS)
#define PROCESSES_NAMED_MAX 8

void findings_add(struct findings *findings, Acu__Finding__Verdict verdict, const char *subject,
		  const char *fix, const char *format, ...)
{
	Acu__Finding finding = ACU__FINDING__INIT;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	finding.verdict = verdict;
	finding.subject = (char *)subject;
	finding.text = text;
	finding.fix = (char *)fix;
	helper_send(findings->helper, &finding.base);
}

bool findings_has_time(const struct findings *findings)
{
	return clock_now_ns() - findings->started_ns < LAST_START_NS;
}

char *findings_name_processes(const GArray *pids)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < MIN(pids->len, PROCESSES_NAMED_MAX); i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct process_facts facts;

		g_string_append_printf(text, "%s%s (%d)", i ? ", " : "",
				       process_read(pid, &facts) ? facts.name : "unseen", pid);
	}
	if (pids->len > PROCESSES_NAMED_MAX)
		g_string_append_printf(text, " and %u more", pids->len - PROCESSES_NAMED_MAX);
	return g_string_free(text, false);
}
