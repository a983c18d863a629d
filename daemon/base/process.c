#include "daemon/base/process.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/cgroup.h"
#include "daemon/base/kernel_file.h"
#include "proto/support/clock.h"

#define REAP_PATIENCE_NS (500 * NS_PER_MS)
/* Linux's PROC_PID_INIT_INO. */
#define HOST_PID_NAMESPACE 0xeffffffcU

/* Among the fields of /proc/PID/stat that follow the name. */
#define FIELD_STATE 0
#define FIELD_PARENT 1
#define FIELD_FLAGS 6
#define FIELD_START_TIME 19
/* Linux's PF_EXITING. */
#define FLAG_EXITING 4

/* Among those of a line of /proc/PID/mountinfo. */
#define MOUNT_DEVICE 2
#define MOUNT_FOLDER 3
#define MOUNT_POINT 4

bool process_read(pid_t pid, struct process_facts *facts)
{
	g_autofree char *text = kernel_file_read("/proc/%d/stat", pid);
	char *name = text ? strchr(text, '(') : NULL;
	char *end = name ? g_strrstr(name, ") ") : NULL;

	if (!end)
		return false;

	g_auto(GStrv) fields = g_strsplit(end + 2, " ", FIELD_START_TIME + 2);
	if (g_strv_length(fields) <= FIELD_START_TIME)
		return false;
	*end = '\0';
	g_strlcpy(facts->name, name + 1, sizeof(facts->name));
	facts->has_ended = *fields[FIELD_STATE] == 'Z';
	facts->is_ending = g_ascii_strtoull(fields[FIELD_FLAGS], NULL, 10) & FLAG_EXITING;
	facts->is_stopped = g_ascii_toupper(*fields[FIELD_STATE]) == 'T';
	facts->is_traced = *fields[FIELD_STATE] == 't';
	facts->parent = (pid_t)g_ascii_strtoll(fields[FIELD_PARENT], NULL, 10);
	facts->start_time = g_ascii_strtoull(fields[FIELD_START_TIME], NULL, 10);
	return true;
}

bool process_is_halted(pid_t pid)
{
	struct process_facts facts;

	return process_read(pid, &facts) && (facts.is_stopped || cgroup_is_frozen(pid));
}

uid_t process_read_uid(pid_t pid)
{
	static const char label[] = "\nUid:";
	g_autofree char *text = kernel_file_read("/proc/%d/status", pid);
	/* The kernel escapes a line break in the name, which comes before. */
	char *rest = text ? strstr(text, label) : NULL;

	if (!rest)
		return UID_UNKNOWN;

	uint64_t real = g_ascii_strtoull(rest + strlen(label), &rest, 10);
	uint64_t effective = g_ascii_strtoull(rest, &rest, 10);
	uint64_t saved = g_ascii_strtoull(rest, &rest, 10);
	return real == effective && real == saved ? (uid_t)real : UID_UNKNOWN;
}

/* Its numbers, from our namespace inwards. */
static char **read_numbers(pid_t pid)
{
	static const char label[] = "\nNSpid:\t";
	g_autofree char *text = kernel_file_read("/proc/%d/status", pid);
	char *line = text ? strstr(text, label) : NULL;

	if (line)
		*strchrnul(line + 1, '\n') = '\0';
	return g_strsplit(line ? line + strlen(label) : "", "\t", -1);
}

int process_read_depth(pid_t pid)
{
	g_auto(GStrv) numbers = read_numbers(pid);

	return (int)g_strv_length(numbers) - 1;
}

pid_t process_read_inner_pid(pid_t pid, int depth)
{
	g_auto(GStrv) numbers = read_numbers(pid);

	return (guint)depth < g_strv_length(numbers)
		       ? (pid_t)g_ascii_strtoll(numbers[depth], NULL, 10)
		       : 0;
}

static ino_t read_pid_namespace(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", pid);
	struct stat namespace;

	return stat(path, &namespace) ? 0 : namespace.st_ino;
}

bool process_shares_pids(pid_t one, pid_t other)
{
	ino_t namespace = read_pid_namespace(one);

	return namespace && namespace == read_pid_namespace(other);
}

/* The device and the folder that are mounted there, or NULL. Unlike its link, anyone may read it.
 */
static char *read_root(pid_t pid)
{
	g_autofree char *text = kernel_file_read("/proc/%d/mountinfo", pid);
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
	char *root = NULL;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, " ", MOUNT_POINT + 2);

		if (g_strv_length(fields) > MOUNT_POINT && g_str_equal(fields[MOUNT_POINT], "/")) {
			g_free(root);
			root = g_strconcat(fields[MOUNT_DEVICE], fields[MOUNT_FOLDER], NULL);
		}
	}
	return root;
}

bool process_shares_root(pid_t pid)
{
	g_autofree char *theirs = read_root(pid);
	g_autofree char *ours = read_root(getpid());

	return theirs && !g_strcmp0(theirs, ours);
}

static GArray *list_numbers(const char *folder)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);

		if (pid > 0)
			g_array_append_val(pids, pid);
	}
	return pids;
}

pid_t process_find_thread(pid_t pid, pid_t own_number)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	int depth = process_read_depth(pid);

	if (depth <= 0)
		return own_number;

	g_autoptr(GArray) threads = list_numbers(folder);
	for (guint i = 0; i < threads->len; i++)
		if (process_read_inner_pid(g_array_index(threads, pid_t, i), depth) == own_number)
			return g_array_index(threads, pid_t, i);
	return 0;
}

GArray *process_list(void)
{
	return list_numbers("/proc");
}

bool process_view_is_partial(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino != HOST_PID_NAMESPACE;
}

struct process_memory process_read_memory(pid_t pid)
{
	g_autofree char *text = kernel_file_read("/proc/%d/status", pid);

	return (struct process_memory){ kernel_file_number(text, "RssAnon:") << 10,
					kernel_file_number(text, "VmHWM:") << 10 };
}

void process_reap_briefly(pid_t pid)
{
	for (int64_t end_ns = clock_now_ns() + REAP_PATIENCE_NS;
	     !waitpid(pid, NULL, WNOHANG) && clock_now_ns() < end_ns;)
		clock_sleep_ns(NS_PER_MS);
}
