/* The lines of a source file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "code.pb-c.h"

#define SOURCE_MAX_BYTES (4UL << 20)

struct source_text {
	/* Valid UTF-8 that may hold control characters. Line N is at N - 1. */
	char **lines;
	uint32_t line_count;
	size_t size;
	/* Why there are no lines, as a clause such as "it is empty", or NULL. */
	char *absence;
	/* Since it was compiled, so lines may have moved. */
	bool has_changed;
};

/* From the record's own text, or else from its path. */
struct source_text *source_text_create(const Acu__SourceFile *file);
struct source_text *source_text_create_absent(const char *why);
void source_text_destroy(struct source_text *text);

/* NULL for a line that the text does not have. */
const char *source_text_line(const struct source_text *text, uint32_t line);

/*
 * Reads the file at the record's path, unless its checksum shows it to be another, and sets the
 * checksum and `has_changed`. Returns what belongs in the record's text, for g_free(). The error is
 * a clause.
 */
char *source_text_read(Acu__SourceFile *file, GError **error);
