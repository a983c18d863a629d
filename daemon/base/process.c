#include "daemon/base/process.h"

#include <sys/stat.h>
#include <unistd.h>

/* Linux's PROC_PID_INIT_INO. */
#define HOST_PID_NAMESPACE 0xeffffffcU

/* Among the fields of /proc/PID/stat that follow the name. */
#define FIELD_STATE 0
#define FIELD_PARENT 1
#define FIELD_START_TIME 19

/* Of /proc/PID/statm, in pages. */
enum {
	FIELD_SIZE,
	FIELD_RESIDENT,
	FIELD_FILE_BACKED,
	FIELDS_READ
};

static char *read_file(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_steal_pointer(&text) : NULL;
}

bool process_read(pid_t pid, struct process_facts *facts)
{
	g_autofree char *text = read_file(pid, "stat");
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
	facts->parent = (pid_t)g_ascii_strtoll(fields[FIELD_PARENT], NULL, 10);
	facts->start_time = g_ascii_strtoull(fields[FIELD_START_TIME], NULL, 10);
	return true;
}

uid_t process_read_uid(pid_t pid)
{
	static const char label[] = "\nUid:";
	g_autofree char *text = read_file(pid, "status");
	/* The kernel escapes a line break in the name, which comes before. */
	char *rest = text ? strstr(text, label) : NULL;

	if (!rest)
		return UID_UNKNOWN;

	uint64_t real = g_ascii_strtoull(rest + strlen(label), &rest, 10);
	uint64_t effective = g_ascii_strtoull(rest, &rest, 10);
	uint64_t saved = g_ascii_strtoull(rest, &rest, 10);
	return real == effective && real == saved ? (uid_t)real : UID_UNKNOWN;
}

GArray *process_list(void)
{
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);

		if (pid > 0)
			g_array_append_val(pids, pid);
	}
	return pids;
}

bool process_view_is_partial(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino != HOST_PID_NAMESPACE;
}

size_t process_resident_bytes(pid_t pid)
{
	g_autofree char *text = read_file(pid, "statm");
	size_t pages[FIELDS_READ];

	if (!text)
		return 0;

	char *at = text;
	for (size_t i = 0; i < FIELDS_READ; i++)
		pages[i] = g_ascii_strtoull(at, &at, 10);
	return (pages[FIELD_RESIDENT] - MIN(pages[FIELD_RESIDENT], pages[FIELD_FILE_BACKED])) *
	       getpagesize();
}
