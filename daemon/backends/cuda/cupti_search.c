#include "daemon/backends/cuda/cupti_search.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>

#include "daemon/backends/cupti/cupti_release.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"
#include "proto/support/prefixes.h"

#define NAME "libcupti.so{.1[0-9],}"
#define IN_PREFIX "{lib64,extras/CUPTI/lib64,lib}/" NAME
#define IN_WHEELS "{nvidia/{cu[0-9]*,cuda_cupti}/lib,triton/backends/nvidia/lib/cupti}/" NAME
/* The first that calls into the driver for everything, and crashes without one, exports this. */
#define MARK_OF_13_2 "cuptiProfilerHostGetSinglePassSets"

enum fitness {
	UNFIT,
	ONLY_TIMES,
	/* It does not know the driver's newest calls. */
	OF_OLDER_MAJOR,
	FIT,
};

struct cupti {
	const char *path;
	int release;
	enum fitness fitness;
};

struct search {
	int driver_release;
	struct cupti best;
	/* Why the first unfit one is so, as a clause that lasts, or NULL. */
	const char *why_unfit;
};

/* Its path is the full one that it loads from, so that the agent opens the very same file. */
static struct cupti open_cupti(const char *name, int driver_release)
{
	void *library = library_open(name);
	int (*get_version)(uint32_t *) = library ? dlsym(library, "cuptiGetVersion") : NULL;
	uint32_t interface = 0;
	struct link_map *map;

	if (!get_version || dlinfo(library, RTLD_DI_LINKMAP, &map))
		return (struct cupti){ 0 };

	g_autofree char *path = g_canonicalize_filename(map->l_name, NULL);
	struct cupti cupti = { g_intern_string(path), 0, UNFIT };
	if (!driver_release && dlsym(library, MARK_OF_13_2))
		return cupti;
	get_version(&interface);
	cupti.release = cupti_release_of(interface);

	g_autofree char *beside = g_canonicalize_filename("../" NVPERF_LIBRARY, path);
	if (driver_release && cupti.release / 1000 > driver_release / 1000)
		cupti.fitness = UNFIT;
	else if (!cupti.release || !g_file_test(beside, G_FILE_TEST_EXISTS))
		cupti.fitness = ONLY_TIMES;
	else
		cupti.fitness = cupti.release / 1000 < driver_release / 1000 ? OF_OLDER_MAJOR : FIT;
	return cupti;
}

/* Without a driver, the newest has the most chips. */
static int distance(const struct search *search, const struct cupti *cupti)
{
	return search->driver_release ? ABS(cupti->release - search->driver_release)
				      : -cupti->release;
}

static void offer(struct search *search, const char *name)
{
	const struct cupti *best = &search->best;

	/* None can be better, and each takes time to load. */
	if (best->fitness == FIT && best->release == search->driver_release)
		return;

	struct cupti cupti = open_cupti(name, search->driver_release);
	if (cupti.path && cupti.fitness == UNFIT && !search->why_unfit) {
		g_autofree char *why =
			g_strconcat(cupti.path,
				    search->driver_release ? " is newer than the driver"
							   : " crashes without the NVIDIA driver",
				    NULL);

		search->why_unfit = g_intern_string(why);
	}
	if (cupti.fitness > best->fitness || (cupti.fitness && cupti.fitness == best->fitness &&
					      distance(search, &cupti) < distance(search, best)))
		search->best = cupti;
}

static void search_prefix(struct search *search, const char *prefix)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	prefixes_match(prefix, IN_PREFIX, IN_WHEELS, paths);
	for (guint i = 0; i < paths->len; i++)
		offer(search, paths->pdata[i]);
}

static void search_everywhere(struct search *search)
{
	static const char *const bare_names[] = { "libcupti.so.13", "libcupti.so.12",
						  "libcupti.so" };
	const char *toolkit = g_getenv("CUDA_HOME");

	/* The toolkit that the user names is taken if it gives counters at all. */
	if (toolkit && *toolkit)
		search_prefix(search, toolkit);
	if (search->best.fitness > ONLY_TIMES)
		return;
	for (guint i = 0; i < prefixes_list()->len; i++)
		search_prefix(search, prefixes_list()->pdata[i]);
	for (size_t i = 0; i < COUNT_OF(bare_names); i++)
		offer(search, bare_names[i]);
	search_prefix(search, "/usr/local/cuda");
	/* Where root's pip installs, which is all that the service's samplers may load. */
	search_prefix(search, "/usr/local");
}

const char *cupti_search_named(void)
{
	const char *named = g_getenv(CUPTI_VARIABLE);

	return named && *named ? named : NULL;
}

/* Whoever names one gets it even if it is newer than the driver, and --doctor says so. */
static const char *take_named(const char *named, int driver_release, GError **why)
{
	struct cupti cupti = open_cupti(named, driver_release);

	if (!cupti.path)
		failure_set(why, CUPTI_VARIABLE " names %s, which is not a CUPTI library", named);
	else if (cupti.fitness == UNFIT && !driver_release)
		failure_set(why,
			    "%s crashes without the NVIDIA driver; CUPTI 13.1 or older does not",
			    named);
	else
		return cupti.path;
	return NULL;
}

const char *cupti_search(int driver_release, GError **why)
{
	struct search search = { driver_release, .why_unfit = NULL };

	if (cupti_search_named())
		return take_named(cupti_search_named(), driver_release, why);
	search_everywhere(&search);
	if (!search.best.path)
		failure_set(why, "%s; run pip install %s",
			    search.why_unfit ? search.why_unfit
					     : "CUPTI (libcupti.so) was not found",
			    driver_release / 1000 < 13 ? "nvidia-cuda-cupti-cu12"
						       : "nvidia-cuda-cupti");
	return search.best.path;
}
