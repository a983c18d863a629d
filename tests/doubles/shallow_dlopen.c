/* Preloaded under AddressSanitizer, which refuses the RTLD_DEEPBIND that CUPTI asks for. */
#include <dlfcn.h>
#include <string.h>

void *dlopen(const char *file, int mode)
{
	void *(*next)(const char *, int);
	void *symbol = dlsym(RTLD_NEXT, "dlopen");

	memcpy(&next, &symbol, sizeof(next));
	return next(file, mode & ~RTLD_DEEPBIND);
}
