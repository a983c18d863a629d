#include "agent/base/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool mappings_visit(bool (*visit)(const struct mapping *mapping, void *data), void *data)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool goes_on = true;
	char *line = NULL, *rest;
	size_t capacity;

	if (!maps)
		return false;
	while (goes_on && getline(&line, &capacity, maps) > 0) {
		struct mapping mapping = { .start = strtoul(line, &rest, 16) };

		mapping.end = strtoul(rest + 1, &rest, 16);
		mapping.is_writable = rest[strlen(" r")] == 'w';
		mapping.is_shared = rest[strlen(" rwx")] == 's';
		mapping.path = rest;
		goes_on = visit(&mapping, data);
	}
	goes_on = goes_on && !ferror(maps);
	free(line);
	fclose(maps);
	return goes_on;
}
