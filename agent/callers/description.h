/*
 * A caller while it is put together: a run of fields, each a letter, a text and a zero. Equal
 * callers have equal bytes, so a known one is found without any allocation.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What does not fit is cut. */
#define DESCRIPTION_BYTES 4096

/* As in Acu__Caller. */
enum field {
	FIELD_OPERATOR = 'o',
	FIELD_SHAPES = 's',
	FIELD_FORWARD_OPERATOR = 'O',
	FIELD_FORWARD_SHAPES = 'S',
	FIELD_MODULE = 'm',
	FIELD_FILE = 'f',
	FIELD_LINE = 'l',
	FIELD_FUNCTION = 'n',
	FIELD_SYMBOL = 'y',
};

struct description {
	size_t length;
	char text[DESCRIPTION_BYTES];
};

/* These append to the field that was begun last. */
void description_begin(struct description *description, enum field field);
void description_append(struct description *description, const char *text, size_t length);
void description_append_text(struct description *description, const char *text);
void description_append_number(struct description *description, uint64_t number);

/* A whole field, unless the text is empty. */
void description_add(struct description *description, enum field field, const char *text);
