#include "client/run/process_tree.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

/* Among the fields of /proc/PID/stat that follow the name. */
enum {
	FIELD_STATE,
	FIELD_PARENT,
	FIELD_GROUP,
	FIELD_SESSION,
	FIELDS_READ
};

struct process {
	pid_t pid;
	pid_t parent;
};

static bool read_process(const char *name, pid_t excluded, struct process *process)
{
	g_autofree char *path = g_build_filename("/proc", name, "stat", NULL);
	g_autofree char *text = NULL;

	if (!g_ascii_isdigit(*name) || !g_file_get_contents(path, &text, NULL, NULL) ||
	    !g_strrstr(text, ") "))
		return false;

	g_auto(GStrv) fields = g_strsplit(g_strrstr(text, ") ") + 2, " ", FIELDS_READ + 1);
	if (g_strv_length(fields) < FIELDS_READ)
		return false;
	process->pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
	process->parent = (pid_t)g_ascii_strtoll(fields[FIELD_PARENT], NULL, 10);
	return g_ascii_strtoll(fields[FIELD_SESSION], NULL, 10) != excluded;
}

static void add_children(GArray *found, const GArray *processes, pid_t parent)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, struct process, i).parent == parent)
			g_array_append_val(found, g_array_index(processes, struct process, i).pid);
}

GArray *process_tree_list(pid_t excluded)
{
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(struct process));
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
	GArray *found = g_array_new(false, false, sizeof(pid_t));
	struct process process;

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (read_process(name, excluded, &process))
			g_array_append_val(processes, process);
	add_children(found, processes, getpid());

	/* The listing is not one instant, so a reused pid could otherwise make a loop. */
	for (guint i = 0; i < found->len && found->len < processes->len; i++)
		add_children(found, processes, g_array_index(found, pid_t, i));
	return found;
}

void process_tree_signal(pid_t excluded, int signal_number)
{
	g_autoptr(GArray) pids = process_tree_list(excluded);

	for (guint i = 0; i < pids->len; i++)
		kill(g_array_index(pids, pid_t, i), signal_number);
}
