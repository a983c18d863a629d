/* Libraries that are opened at run time, so that one build runs on any machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "proto/support/macros.h"

enum symbol_need {
	SYMBOL_REQUIRED,
	SYMBOL_OPTIONAL,
};

struct library_symbol {
	const char *name;
	size_t offset;
	enum symbol_need need;
};

/* For a list of X(function, need): a member of a function table, and its library_symbol. */
#define LIBRARY_MEMBER(function, need) __typeof__(function) *(function);
#define LIBRARY_SYMBOL(table, function, need) \
	{ STRINGIFY(function), offsetof(table, function), SYMBOL_##need },

/* library_bind() of such a list, without a prefix. */
#define LIBRARY_BIND(library, LIST, table)                                                    \
	({                                                                                    \
		typedef __typeof__(*(table)) bound_table;                                     \
		static const struct library_symbol listed[] = { LIST(LIBRARY_BOUND_SYMBOL) }; \
		library_bind(library, "", listed, COUNT_OF(listed), table);                   \
	})
#define LIBRARY_BOUND_SYMBOL(function, need) LIBRARY_SYMBOL(bound_table, function, need)

/* If set, library_open() asks it first. */
extern bool (*library_may_open)(const char *path);

/* Opens a library so that it does not bind to its namesakes in the process. See dlerror(). */
void *library_open(const char *path);

/*
 * Fills `table` with the functions called `prefix` + name. A NULL library has none.
 * Returns the name of the first required one that is missing, or NULL.
 */
const char *library_bind(void *library, const char *prefix, const struct library_symbol *symbols,
			 size_t count, void *table);

/* CUPTI asks the loader for this by its bare name, once it needs counters. */
#define NVPERF_LIBRARY "libnvperf_host.so"

/*
 * As library_open(), after the NVPERF_LIBRARY in the same folder, if there is one. A toolkit then
 * works although it is not on the loader's search path.
 */
void *cupti_library_open(const char *path);
