#include "daemon/base/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/kernel_file.h"
#include "proto/support/failure.h"

#define MOUNTS "/sys/fs/cgroup"
/* In place of a controller's name, for version 2. */
#define UNIFIED ""
/* Version 1 writes "no limit" as a number above this. */
#define LIMIT_MAX_BYTES (1LL << 60)

static const char *unified_mount(void)
{
	return access(MOUNTS "/cgroup.procs", F_OK) ? "/unified" : "";
}

/* `groups` is the text of /proc/PID/cgroup, or NULL. NULL without such a hierarchy in our view. */
static char *folder_in(const char *groups, const char *controller)
{
	g_auto(GStrv) lines = g_strsplit(groups ? groups : "", "\n", -1);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

		if (g_strv_length(fields) < 3 || g_str_has_prefix(fields[2], "/../") ||
		    g_str_equal(fields[2], "/.."))
			continue;

		g_auto(GStrv) names = g_strsplit(fields[1], ",", -1);
		if (*controller ? g_strv_contains((const char *const *)names, controller) : !*names)
			return g_build_filename(MOUNTS, *controller ? controller : unified_mount(),
						fields[2], NULL);
	}
	return NULL;
}

char *cgroup_read(pid_t pid)
{
	return kernel_file_read("/proc/%d/cgroup", pid);
}

static bool enter(const char *folder, pid_t pid, GError **error)
{
	g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
	int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	/* A process that has ended meanwhile is in nobody's way. */
	bool has_entered = (fd >= 0 && (dprintf(fd, "%d", pid) > 0 || errno == ESRCH)) ||
			   fail(error, "cannot write %s: %s", path, g_strerror(errno));

	if (fd >= 0)
		close(fd);
	return has_entered;
}

bool cgroup_move(pid_t pid, const char *theirs, GError **error)
{
	static const char *const controllers[] = { UNIFIED, "devices", "memory",
						   "cpu",   "cpuacct", "cpuset" };
	g_autofree char *ours = cgroup_read(pid);
	bool has_joined = true;

	if (strstr(theirs, ":/../") || strstr(theirs, ":/..\n"))
		return fail(error, "the caller's control group is outside acud's namespace");
	for (size_t i = 0; i < COUNT_OF(controllers); i++) {
		g_autofree char *folder = folder_in(theirs, controllers[i]);
		g_autofree char *own = folder_in(ours, controllers[i]);

		if (folder && g_strcmp0(folder, own))
			has_joined &= enter(folder, pid, error);
	}
	return has_joined;
}

bool cgroup_is_frozen(pid_t pid)
{
	g_autofree char *groups = cgroup_read(pid);
	g_autofree char *unified = folder_in(groups, UNIFIED);
	g_autofree char *freezer = folder_in(groups, "freezer");
	g_autofree char *events = unified ? kernel_file_read("%s/cgroup.events", unified) : NULL;
	g_autofree char *state = freezer ? kernel_file_read("%s/freezer.state", freezer) : NULL;

	return kernel_file_number(events, "frozen") || !g_strcmp0(state, "FROZEN\n");
}

static int64_t read_number(const char *folder, const char *name)
{
	g_autofree char *text = kernel_file_read("%s/%s", folder, name);

	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

bool cgroup_read_memory(const char *folder, struct cgroup_memory *memory)
{
	bool is_old =
		g_str_has_prefix(folder, MOUNTS "/memory") && !access(MOUNTS "/memory/tasks", F_OK);
	/* Above memory.high, the kernel slows a group's processes almost to a halt. */
	int64_t high_bytes = read_number(folder, "memory.high");

	memory->limit_bytes = read_number(folder, is_old ? "memory.limit_in_bytes" : "memory.max");
	if (high_bytes > 0 && (memory->limit_bytes <= 0 || high_bytes < memory->limit_bytes))
		memory->limit_bytes = high_bytes;
	if (memory->limit_bytes <= 0 || memory->limit_bytes > LIMIT_MAX_BYTES)
		return false;

	g_autofree char *kinds = kernel_file_read("%s/memory.stat", folder);
	memory->used_bytes =
		read_number(folder, is_old ? "memory.usage_in_bytes" : "memory.current") -
		kernel_file_number(kinds, is_old ? "total_active_file " : "active_file ") -
		kernel_file_number(kinds, is_old ? "total_inactive_file " : "inactive_file ");
	return true;
}

void cgroup_list_memory_limits(pid_t pid, GPtrArray *folders)
{
	g_autofree char *groups = cgroup_read(pid);
	g_autofree char *folder = folder_in(groups, "memory");
	struct cgroup_memory memory;

	if (!folder)
		folder = folder_in(groups, UNIFIED);
	for (; folder && g_str_has_prefix(folder, MOUNTS); *strrchr(folder, '/') = '\0')
		if (cgroup_read_memory(folder, &memory))
			g_ptr_array_add(folders, g_strdup(folder));
}
