#include "client/attach/process.h"

#include <unistd.h>

#include "proto/support/driver_thread.h"

GArray *process_list_driver_threads(pid_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);
	GArray *found = g_array_new(false, false, sizeof(pid_t));

	for (const char *id; threads && (id = g_dir_read_name(threads));) {
		g_autofree char *path = g_strdup_printf("%s/%s/comm", folder, id), *name = NULL;
		pid_t thread = (pid_t)strtol(id, NULL, 10);

		if (g_file_get_contents(path, &name, NULL, NULL) && is_driver_thread(name))
			g_array_append_val(found, thread);
	}
	return found;
}

/* For g_free(): its status from the value of that field on, or "". */
static char *read_status(pid_t pid, const char *field)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
	g_autofree char *label = g_strdup_printf("\n%s:\t", field), *text = NULL;
	const char *line =
		g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;

	return g_strdup(line ? line + strlen(label) : "");
}

bool process_is_stopped(pid_t pid)
{
	g_autofree char *state = read_status(pid, "State");

	return *state == 'T';
}

static bool has_more(pid_t pid, const char *field)
{
	g_autofree char *other = read_status(pid, field), *own = read_status(getpid(), field);

	return strtol(other, NULL, 10) > strtol(own, NULL, 10);
}

/* Linux counts the filters from 5.9 on. */
bool process_is_filtered(pid_t pid)
{
	return has_more(pid, "Seccomp") || has_more(pid, "Seccomp_filters");
}
