/*
 * The folders in which the user has installed software: toolkits, and the environments of Python
 * and conda. acu tells those of its program to the processes of acud that work for it.
 */
#pragma once

#include <glib.h>

/* Spack and Bazel put a folder on $PYTHONPATH for each package. */
#define PREFIXES_MAX 4096

/* Adds those of the command's Python. `command` may be empty. */
void prefixes_add_own(char *const *command);

/* Adds those that acu has told. */
void prefixes_add(char *const *prefixes, size_t count);

/* Of strings, the likeliest first. The variables of this process count too. */
const GPtrArray *prefixes_list(void);

/*
 * Adds to `paths` the files that match `pattern` below a prefix, and `wheel_pattern` in the folder
 * of its Python's packages. They are patterns of the shell, with braces.
 */
void prefixes_match(const char *prefix, const char *pattern, const char *wheel_pattern,
		    GPtrArray *paths);
