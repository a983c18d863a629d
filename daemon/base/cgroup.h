/* The control groups by which Slurm, systemd and Kubernetes confine a job, of either version. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The groups of a process, for g_free(). NULL if it cannot be seen. */
char *cgroup_read(pid_t pid);

/*
 * Moves a process into those of them that decide on devices, memory and CPUs. It takes root's
 * rights, and some 15 ms in which the kernel waits for every CPU.
 */
bool cgroup_move(pid_t pid, const char *theirs, GError **error);

bool cgroup_is_frozen(pid_t pid);

/* Adds the folders of the groups that limit the memory of a process, for g_free(). */
void cgroup_list_memory_limits(pid_t pid, GPtrArray *folders);

struct cgroup_memory {
	int64_t limit_bytes;
	/* Without what only caches files. */
	int64_t used_bytes;
};

/* False if the group has no limit, or is gone. */
bool cgroup_read_memory(const char *folder, struct cgroup_memory *memory);
