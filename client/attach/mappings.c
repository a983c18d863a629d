#include "client/attach/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

static void mapping_clear(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

/* A line reads "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static void add_line(GArray *mappings, char *at)
{
	struct mapping mapping = { .start = strtoull(at, &at, 16) };

	mapping.end = strtoull(at + 1, &at, 16);
	mapping.is_executable = at[strlen(" rw")] == 'x';
	mapping.offset = strtoull(at + strlen(" rwxp"), &at, 16);

	unsigned major = strtoul(at, &at, 16), minor = strtoul(at + 1, &at, 16);
	mapping.device = makedev(major, minor);
	mapping.inode = strtoull(at, &at, 10);
	if (!mapping.inode)
		return;
	mapping.path = g_strdup(g_strstrip(at));
	g_array_append_val(mappings, mapping);
}

GArray *mappings_read(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
	g_autofree char *line = NULL;
	FILE *file = fopen(path, "re");

	if (!file)
		return NULL;

	GArray *mappings = g_array_new(false, false, sizeof(struct mapping));
	g_array_set_clear_func(mappings, mapping_clear);
	for (size_t room = 0; getline(&line, &room, file) > 0 && strchr(line, '\n');)
		add_line(mappings, line);
	fclose(file);
	return mappings;
}

const struct mapping *mappings_find_address(const GArray *mappings, uint64_t address)
{
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start <= address && address < mapping->end)
			return mapping;
	}
	return NULL;
}

const struct mapping *mappings_find_name(const GArray *mappings, const char *start)
{
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (g_str_has_prefix(basename(mapping->path), start))
			return mapping;
	}
	return NULL;
}
