/*
 * CPython's objects, read from memory. The interpreter's functions need the GIL, which a launch
 * must never wait for. What a thread's own frames hold stays alive and unchanged while it is in a
 * call.
 */
#pragma once

#include "agent/callers/description.h"

/* Of every object, and of a string. */
#define PYTHON_TYPE_OFFSET 8
#define PYTHON_LENGTH_OFFSET 16

/* Byte offsets, from the headers of each release. */
struct python_layout {
	unsigned minor;
	struct {
		/* In 3.11 and 3.12, the thread points to a `cframe`, which has the frame. */
		unsigned cframe, frame;
	} thread;
	struct {
		unsigned back, code, instruction, locals, owner;
	} frame;
	struct {
		unsigned file, name, instructions;
	} code;
	struct {
		unsigned ascii, other;
	} characters;
};

struct python {
	/* NULL without an interpreter that can be read. */
	const struct python_layout *layout;
	int (*is_initialized)(void);
	/* These two need no GIL. */
	const char *(*own_thread)(void);
	int (*line_of)(const void *code, int offset);
	const void *code_type, *cell_type, *string_type;
};

extern struct python python;

/* Looks for the interpreter, and tells the user if it is one that cannot be read. */
void python_objects_bind(void);

static inline const char *python_pointer(const char *object, ptrdiff_t offset)
{
	/* From 3.14 on, frames keep tags in the lowest bits. */
	return (const char *)(*(const uintptr_t *)(object + offset) & ~(uintptr_t)3);
}

/* Its characters if it is an ASCII string, or else NULL. */
const char *python_ascii(const char *string);

/* Appends a string as UTF-8. */
void python_append(struct description *description, const char *string);

const char *python_class_name(const char *object);
