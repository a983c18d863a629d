#include "daemon/backends/opencl/cpu_counters.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/kernel_file.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define SUFFIX ".sum"

/* Among the fields of /proc/PID/stat that follow the name. */
enum {
	FIELD_MINOR_FAULTS = 7,
	FIELD_MAJOR_FAULTS = 9
};

static const struct {
	const char *stem;
	const char *unit;
} counts[CPU_COUNT_KINDS] = {
	[CPU_ELAPSED] = { "cpu__time_elapsed", "nsecond" },
	[CPU_TIME] = { "cpu__time", "nsecond" },
	[CPU_PAGE_FAULTS] = { "cpu__page_faults", "fault" },
	[CPU_CONTEXT_SWITCHES] = { "cpu__context_switches", "switch" },
	[CPU_CYCLES] = { "cpu__cycles", "cycle" },
	[CPU_INSTRUCTIONS] = { "cpu__instructions", "inst" },
	[CPU_CACHE_MISSES] = { "cpu__cache_misses", "miss" },
};

struct cpu_counters {
	struct counter_source source;
	bool is_available[CPU_COUNT_KINDS];
	enum cpu_count planned[CPU_COUNT_KINDS];
	size_t planned_count;
};

struct thread {
	pid_t id;
	/* Tells the threads that still exist from those that have gone. */
	unsigned last_scan;
	bool is_ours;
	/* By place in the plan. */
	int events[CPU_COUNT_KINDS];
	double at_start[CPU_COUNT_KINDS];
};

struct attachment {
	const struct cpu_counters *counters;
	pid_t pid;
	pid_t waiting_thread;
	unsigned scan;
	GHashTable *threads;
	int64_t start_ns;
};

int cpu_counters_open_event(enum cpu_count kind, pid_t thread)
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

/* `event` may be -1, and then the count runs from the thread's birth. NaN if it cannot be read. */
static double thread_count_read(enum cpu_count kind, int event, pid_t pid, pid_t thread)
{
	static const char *const files[] = { [CPU_TIME] = "schedstat",
					     [CPU_PAGE_FAULTS] = "stat",
					     [CPU_CONTEXT_SWITCHES] = "status" };

	if (event >= 0)
		return read_event(event);
	if (kind == CPU_ELAPSED || kind >= CPU_CYCLES)
		return NAN;

	g_autofree char *text = kernel_file_read("/proc/%d/task/%d/%s", pid, thread, files[kind]);
	if (!text)
		return NAN;
	if (kind == CPU_TIME)
		return number_after(text, "");
	if (kind == CPU_PAGE_FAULTS)
		return count_faults(text);
	return number_after(text, "\nvoluntary_ctxt_switches:") +
	       number_after(text, "\nnonvoluntary_ctxt_switches:");
}

static enum cpu_count find_count(const struct cpu_counters *counters, const char *name)
{
	enum cpu_count kind = 0;

	while (kind < CPU_COUNT_KINDS &&
	       !(counters->is_available[kind] && g_str_has_prefix(name, counts[kind].stem) &&
		 g_str_equal(name + strlen(counts[kind].stem), SUFFIX)))
		kind++;
	return kind;
}

static bool describe(struct counter_source *source, const char *name,
		     struct counter_description *description)
{
	enum cpu_count kind = find_count((struct cpu_counters *)source, name);

	if (kind == CPU_COUNT_KINDS)
		return false;
	*description = (struct counter_description){
		.type = "Counter",
		.unit = counts[kind].unit,
		.description = "Counted by Linux",
	};
	return true;
}

static void list_stems(struct counter_source *source, GPtrArray *stems)
{
	for (size_t i = 0; i < CPU_COUNT_KINDS; i++)
		if (((struct cpu_counters *)source)->is_available[i])
			g_ptr_array_add(stems, (char *)counts[i].stem);
}

static void list_suffixes(struct counter_source *source, const char *stem, GPtrArray *suffixes)
{
	g_autofree char *name = g_strconcat(stem, SUFFIX, NULL);

	if (find_count((struct cpu_counters *)source, name) != CPU_COUNT_KINDS)
		g_ptr_array_add(suffixes, SUFFIX);
}

static bool plan(struct counter_source *source, const char **names, size_t count,
		 struct pass_plan *result, GError **error)
{
	struct cpu_counters *counters = (struct cpu_counters *)source;
	(void)error;

	counters->planned_count = MIN(count, CPU_COUNT_KINDS);
	for (size_t i = 0; i < counters->planned_count; i++)
		counters->planned[i] = find_count(counters, names[i]);
	*result = (struct pass_plan){ .passes = 1 };
	return true;
}

static void thread_destroy(void *data)
{
	struct thread *thread = data;

	for (size_t i = 0; i < CPU_COUNT_KINDS; i++)
		if (thread->events[i] >= 0)
			close(thread->events[i]);
	g_free(thread);
}

/* With no events and a start of zero, it is counted from its birth. */
static struct thread *thread_create(pid_t pid, pid_t id)
{
	g_autofree char *name = kernel_file_read("/proc/%d/task/%d/comm", pid, id);
	struct thread *thread = g_new0(struct thread, 1);

	thread->id = id;
	thread->is_ours = !g_strcmp0(name, AGENT_THREAD_NAME "\n");
	for (size_t i = 0; i < CPU_COUNT_KINDS; i++)
		thread->events[i] = -1;
	return thread;
}

/* Returns the threads that count. */
static GList *scan_threads(struct attachment *attachment)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", attachment->pid);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	GList *counted = NULL;

	attachment->scan++;
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
		struct thread *thread =
			g_hash_table_lookup(attachment->threads, GINT_TO_POINTER(id));

		if (!thread) {
			thread = thread_create(attachment->pid, id);
			g_hash_table_insert(attachment->threads, GINT_TO_POINTER(id), thread);
		}
		thread->last_scan = attachment->scan;
		if (!thread->is_ours && id != attachment->waiting_thread)
			counted = g_list_prepend(counted, thread);
	}
	return counted;
}

static gboolean has_gone(void *id, void *thread, void *attachment)
{
	(void)id;
	return ((struct thread *)thread)->last_scan != ((struct attachment *)attachment)->scan;
}

static void begin_launch(void *data, pid_t waiting_thread)
{
	struct attachment *attachment = data;
	const struct cpu_counters *counters = attachment->counters;

	attachment->waiting_thread = waiting_thread;
	g_autoptr(GList) threads = scan_threads(attachment);
	g_hash_table_foreach_remove(attachment->threads, has_gone, attachment);
	for (const GList *link = threads; link; link = link->next) {
		struct thread *thread = link->data;

		for (size_t i = 0; i < counters->planned_count; i++)
			if (thread->events[i] < 0 && counters->planned[i] != CPU_ELAPSED)
				thread->events[i] =
					cpu_counters_open_event(counters->planned[i], thread->id);
	}
	attachment->start_ns = clock_now_ns();
	for (const GList *link = threads; link; link = link->next) {
		struct thread *thread = link->data;

		for (size_t i = 0; i < counters->planned_count; i++)
			thread->at_start[i] =
				thread_count_read(counters->planned[i], thread->events[i],
						  attachment->pid, thread->id);
	}
}

static void end_launch(void *data, double *values)
{
	struct attachment *attachment = data;
	const struct cpu_counters *counters = attachment->counters;
	g_autoptr(GList) threads = scan_threads(attachment);

	for (size_t i = 0; i < counters->planned_count; i++) {
		values[i] = threads ? 0 : NAN;
		for (const GList *link = threads; link; link = link->next) {
			const struct thread *thread = link->data;

			values[i] += thread_count_read(counters->planned[i], thread->events[i],
						       attachment->pid, thread->id) -
				     thread->at_start[i];
		}
	}
	/* It spans every reading, which a tiny kernel's own duration does not. */
	for (size_t i = 0; i < counters->planned_count; i++)
		if (counters->planned[i] == CPU_ELAPSED)
			values[i] = (double)(clock_now_ns() - attachment->start_ns);
}

static void *attach(struct counter_source *source, pid_t pid)
{
	struct attachment *attachment = g_new0(struct attachment, 1);

	attachment->counters = (struct cpu_counters *)source;
	attachment->pid = pid;
	attachment->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
	return attachment;
}

static void detach(void *data)
{
	struct attachment *attachment = data;

	g_hash_table_unref(attachment->threads);
	g_free(attachment);
}

static void destroy(struct counter_source *source)
{
	g_free(source);
}

struct counter_source *cpu_counters_open(const struct backend_setup *setup,
					 const Acu__DeviceReport *device, GError **error)
{
	static const struct counter_operations operations = {
		.describe = describe,
		.list_stems = list_stems,
		.list_suffixes = list_suffixes,
		.plan = plan,
		.attach = attach,
		.begin_launch = begin_launch,
		.end_launch = end_launch,
		.detach = detach,
		.destroy = destroy,
	};
	struct cpu_counters *counters = g_new0(struct cpu_counters, 1);
	(void)setup, (void)device, (void)error;

	counters->source.operations = &operations;
	counters->source.why_unlisted = "a CPU has no such counter";
	for (enum cpu_count kind = 0; kind < CPU_COUNT_KINDS; kind++) {
		int event = kind < CPU_CYCLES ? -1 : cpu_counters_open_event(kind, 0);

		counters->is_available[kind] = kind < CPU_CYCLES || event >= 0;
		if (event >= 0)
			close(event);
	}
	return &counters->source;
}
