#include "agent/base/host_memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define LINE_BYTES (PATH_MAX + 64)

static const struct hierarchy {
	/* What precedes the group's path in /proc/self/cgroup. */
	const char *marker;
	const char *root;
	const char *limit;
	const char *usage;
} hierarchies[] = {
	{ "::", "/sys/fs/cgroup", "memory.max", "memory.current" },
	{ ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes" },
};

/* The rest of the first line that holds `marker`, within `line`. NULL if there is none. */
static char *read_after(const char *path, const char *marker, char line[LINE_BYTES])
{
	FILE *file = fopen(path, "re");
	char *found = NULL;

	while (file && !found && fgets(line, LINE_BYTES, file))
		found = strstr(line, marker);
	if (file)
		fclose(file);
	return found ? found + strlen(marker) : NULL;
}

static bool read_number(const char *path, const char *marker, size_t *number)
{
	char line[LINE_BYTES], *end;
	const char *text = read_after(path, marker, line);

	if (!text)
		return false;
	*number = strtoull(text, &end, 10);
	return end != text;
}

static size_t lower_to_rest(size_t available, size_t limit, size_t used)
{
	size_t rest = limit > used ? limit - used : 0;

	return rest < available ? rest : available;
}

static bool read_group(const struct hierarchy *hierarchy, const char *group, const char *file,
		       size_t *number)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s%s/%s", hierarchy->root, group, file) < PATH_MAX &&
	       read_number(path, "", number);
}

/* A job's limit is often set on a group above the process's own. */
static size_t lower_to_groups(size_t available, const struct hierarchy *hierarchy)
{
	char line[LINE_BYTES];
	char *group = read_after("/proc/self/cgroup", hierarchy->marker, line);
	size_t limit, used;

	for (char *end = group ? strchr(group, '\n') : NULL; end; end = strrchr(group, '/')) {
		*end = '\0';
		if (read_group(hierarchy, group, hierarchy->limit, &limit) &&
		    read_group(hierarchy, group, hierarchy->usage, &used))
			available = lower_to_rest(available, limit, used);
	}
	return available;
}

size_t host_memory_available(void)
{
	size_t available_kib, mapped_kib;
	struct rlimit limit;

	if (!read_number("/proc/meminfo", "MemAvailable:", &available_kib))
		return 0;

	size_t available = available_kib << 10;
	for (size_t i = 0; i < sizeof(hierarchies) / sizeof(*hierarchies); i++)
		available = lower_to_groups(available, &hierarchies[i]);
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY &&
	    read_number("/proc/self/status", "VmSize:", &mapped_kib))
		available = lower_to_rest(available, limit.rlim_cur, mapped_kib << 10);
	return available;
}
