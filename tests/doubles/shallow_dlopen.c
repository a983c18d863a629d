/* Preloaded under AddressSanitizer, which refuses the RTLD_DEEPBIND that CUPTI asks for. */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/library.h"

void *dlopen(const char *file, int mode)
{
	void *(*next)(const char *, int);
	void *symbol = dlsym(RTLD_NEXT, "dlopen");

	memcpy(&next, &symbol, sizeof(next));
	/*
	 * Opened through the sanitizer, it is not looked for in the RPATH of the CUPTI double.
	 * Users who cannot look there have a copy beside the doubles.
	 */
	if (file && !strcmp(file, NVPERF_LIBRARY) && !access(CUPTI_FOLDER "/" NVPERF_LIBRARY, R_OK))
		file = CUPTI_FOLDER "/" NVPERF_LIBRARY;
	return next(file, mode & ~RTLD_DEEPBIND);
}
