#include "daemon/backends/opencl/thread_counts.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Among the fields of /proc/PID/stat that follow the name. */
enum {
	FIELD_MINOR_FAULTS = 7,
	FIELD_MAJOR_FAULTS = 9
};

int thread_count_open(enum cpu_count kind, pid_t thread)
{
	static const unsigned configurations[CPU_COUNT_KINDS] = {
		[CPU_TIME] = PERF_COUNT_SW_TASK_CLOCK,
		[CPU_PAGE_FAULTS] = PERF_COUNT_SW_PAGE_FAULTS,
		[CPU_CONTEXT_SWITCHES] = PERF_COUNT_SW_CONTEXT_SWITCHES,
		[CPU_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
		[CPU_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
		[CPU_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
	};
	bool is_hardware = kind >= CPU_CYCLES;
	struct perf_event_attr event = {
		.size = sizeof(event),
		.type = is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = configurations[kind],
		/* Left to user mode, context switches would read a false zero. */
		.exclude_kernel = is_hardware,
		.exclude_hv = is_hardware,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};

	return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static double read_event(int event)
{
	struct {
		uint64_t count, enabled_ns, running_ns;
	} reading;

	/* A counter that had to be shared could only give an estimate. */
	if (read(event, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.running_ns != reading.enabled_ns)
		return NAN;
	return (double)reading.count;
}

static double number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? g_ascii_strtod(found + strlen(label), NULL) : NAN;
}

static double count_faults(const char *stat)
{
	const char *name_end = g_strrstr(stat, ") ");
	g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);

	if (g_strv_length(fields) <= FIELD_MAJOR_FAULTS)
		return NAN;
	return g_ascii_strtod(fields[FIELD_MINOR_FAULTS], NULL) +
	       g_ascii_strtod(fields[FIELD_MAJOR_FAULTS], NULL);
}

double thread_count_read(enum cpu_count kind, int event, pid_t pid, pid_t thread)
{
	static const char *const files[] = { [CPU_TIME] = "schedstat",
					     [CPU_PAGE_FAULTS] = "stat",
					     [CPU_CONTEXT_SWITCHES] = "status" };

	if (event >= 0)
		return read_event(event);
	if (kind == CPU_ELAPSED || kind >= CPU_CYCLES)
		return NAN;

	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, thread, files[kind]);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL))
		return NAN;
	if (kind == CPU_TIME)
		return number_after(text, "");
	if (kind == CPU_PAGE_FAULTS)
		return count_faults(text);
	return number_after(text, "\nvoluntary_ctxt_switches:") +
	       number_after(text, "\nnonvoluntary_ctxt_switches:");
}
