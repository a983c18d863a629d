/* The process's address space, as Linux lists it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uintptr_t start;
	uintptr_t end;
	bool is_writable;
	bool is_shared;
	/* The rest of its line, which ends with the file's name if it has one. */
	const char *path;
};

/* In address order. False if `visit` returned false, which ends it, or if there is no list. */
bool mappings_visit(bool (*visit)(const struct mapping *mapping, void *data), void *data);
