/* Notes, as a session's records pass, which functions of which binaries have source counters. */
#pragma once

#include <glib.h>

#include "report.pb-c.h"

struct used_function {
	/* See code_key(). */
	gint64 key;
	uint32_t binary;
	uint32_t id;
	const char *symbol;
	const char *backend;
};

struct used_code {
	GStringChunk *texts;
	/* By the id of a function, and of a device. */
	GHashTable *symbols;
	GHashTable *backends;
	/* A set of struct used_function. */
	GHashTable *functions;
};

void used_code_init(struct used_code *used);
void used_code_finish(struct used_code *used);

void used_code_note(struct used_code *used, const Acu__Record *record);

/* Of struct used_function, by binary and then by id. For g_ptr_array_unref(). */
GPtrArray *used_code_list(const struct used_code *used);
