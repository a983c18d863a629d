#include "agent/cuda/rival.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "agent/cuda/api.h"
#include "agent/link.h"

#define COPIES_MAX 4

/* A program may bring its own copy of CUPTI, or share ours. */
static __typeof__(cuptiGetLastError) *_Atomic last_error_of[COPIES_MAX];
static _Atomic unsigned long long searched_loads;
static atomic_bool has_said_so;

struct search {
	unsigned long long loads;
	/* How many copies come before the one that is wanted. */
	size_t skip;
	char *path;
};

static int look_at_library(struct dl_phdr_info *library, size_t size, void *data)
{
	struct search *search = data;
	(void)size;

	search->loads = library->dlpi_adds;
	if (!search->path)
		return 1;
	if (!strstr(library->dlpi_name, "libcupti") || search->skip--)
		return 0;
	snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
	return 1;
}

/* The handles stay open, so that the functions stay valid. */
static void find_copies(void)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < COPIES_MAX; i++) {
		if (last_error_of[i])
			continue;
		if (!dl_iterate_phdr(look_at_library, &(struct search){ .skip = i, .path = path }))
			return;

		void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
		if (library)
			last_error_of[i] = (__typeof__(cuptiGetLastError) *)dlsym(
				library, "cuptiGetLastError");
	}
}

void rival_check(void)
{
	struct search search = { 0 };

	if (has_said_so)
		return;
	dl_iterate_phdr(look_at_library, &search);
	if (atomic_exchange(&searched_loads, search.loads) != search.loads)
		find_copies();
	for (size_t i = 0; i < COPIES_MAX; i++)
		if (last_error_of[i] &&
		    last_error_of[i]() == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED &&
		    !atomic_exchange(&has_said_so, true))
			link_note("Another profiler in the program, such as torch.profiler, was "
				  "turned away "
				  "by CUPTI, which serves one at a time. Its results lack the "
				  "GPU's work; "
				  "acu's are not affected.");
}
