#include "agent/link/own_tools.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/library.h"
#include "proto/support/macros.h"

/* With no toolkit, the loader's own search path is used. The result is for free(), or NULL. */
static char *find_in(const char *toolkit, const char *name)
{
	static const char *const folders[] = { "lib64", "extras/CUPTI/lib64", "lib" };
	char path[PATH_MAX];

	if (!toolkit)
		return library_open(name) ? strdup(name) : NULL;
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (snprintf(path, sizeof(path), "%s/%s/%s", toolkit, folders[i], name) <
			    (int)sizeof(path) &&
		    !access(path, R_OK))
			return strdup(path);
	return NULL;
}

void own_tools_prefer(Acu__Welcome *welcome)
{
	const char *slash = strrchr(welcome->tools_library, '/');

	if (!slash || !access(welcome->tools_library, R_OK))
		return;

	/* The same release comes first. */
	const char *const names[] = { slash + 1, "libcupti.so.13", "libcupti.so.12",
				      "libcupti.so" };
	const char *const toolkits[] = { secure_getenv("CUDA_HOME"), NULL, "/usr/local/cuda" };
	const char *chosen = secure_getenv("ACU_CUPTI_LIBRARY");
	char *found = chosen && *chosen ? strdup(chosen) : NULL;

	for (size_t i = 0; !found && i < COUNT_OF(names); i++)
		for (size_t j = 0; !found && j < COUNT_OF(toolkits); j++)
			found = find_in(toolkits[j], names[i]);
	if (!found)
		return;
	free(welcome->tools_library);
	welcome->tools_library = found;
}
