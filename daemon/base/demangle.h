/* The readable forms of a kernel's symbol. Each result is for g_free(). */
#pragma once

/* Longer symbols are left as they are: the demangler's stack grows with them. */
#define DEMANGLE_MAX_BYTES 16384

/* With return type, namespaces, template arguments and parameters. */
char *demangle_full(const char *symbol);

/* With none of those. */
char *demangle_function(const char *symbol);
