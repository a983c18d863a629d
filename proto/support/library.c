#include "proto/support/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define SYMBOL_NAME_MAX 128

bool (*library_may_open)(const char *path);

static bool process_has_sanitizer(void)
{
	return dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") != NULL;
}

void *library_open(const char *path)
{
	if (library_may_open && !library_may_open(path))
		return NULL;
	/* A sanitizer aborts the process when it sees RTLD_DEEPBIND. */
	return dlopen(path, RTLD_LAZY | RTLD_LOCAL | (process_has_sanitizer() ? 0 : RTLD_DEEPBIND));
}

const char *library_bind(void *library, const char *prefix, const struct library_symbol *symbols,
			 size_t count, void *table)
{
	const char *missing = NULL;

	for (size_t i = 0; i < count; i++) {
		char name[SYMBOL_NAME_MAX];

		snprintf(name, sizeof(name), "%s%s", prefix, symbols[i].name);
		void *function = library ? dlsym(library, name) : NULL;
		memcpy((char *)table + symbols[i].offset, &function, sizeof(function));
		if (!function && !missing && symbols[i].need == SYMBOL_REQUIRED)
			missing = symbols[i].name;
	}
	return missing;
}

void *cupti_library_open(const char *path)
{
	const char *slash = strrchr(path, '/');
	char beside[PATH_MAX];

	if (slash && snprintf(beside, sizeof(beside), "%.*s/" NVPERF_LIBRARY, (int)(slash - path),
			      path) < (int)sizeof(beside))
		library_open(beside);
	return library_open(path);
}
