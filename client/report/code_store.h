/* Finds a report's Code and SourceFile records wherever they lie, and holds few of them at once. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "client/report/source_text.h"
#include "code.pb-c.h"

/* Valid as long as the store. */
struct source_file {
	uint32_t id;
	const char *path;
};

struct code_store;

/* Reading starts at the file's present position, and leaves the position as it finds it. */
struct code_store *code_store_create(FILE *file);
void code_store_destroy(struct code_store *store);

/* May free the code and text that were handed out. The report calls it before each kernel. */
void code_store_trim(struct code_store *store);

/* These two return NULL if the report has no such record. */
const Acu__Code *code_store_code(struct code_store *store, uint32_t binary, uint32_t function);
const struct source_file *code_store_file(struct code_store *store, uint32_t id);

/* From the report if it was imported, or else from the disk. Never NULL. */
const struct source_text *code_store_text(struct code_store *store, const struct source_file *file);

static inline gint64 code_key(uint32_t binary, uint32_t function)
{
	return (gint64)((uint64_t)binary << 32 | function);
}
