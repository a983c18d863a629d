#include "proto/support/cupti_library.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "proto/support/library.h"

void *cupti_library_open(const char *path)
{
	const char *slash = strrchr(path, '/');
	char beside[PATH_MAX];

	if (slash && snprintf(beside, sizeof(beside), "%.*s/" NVPERF_LIBRARY, (int)(slash - path),
			      path) < (int)sizeof(beside))
		library_open(beside);
	return library_open(path);
}
