#include "proto/support/prefixes.h"

#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/support/layout.h"

/* Below a prefix. Debian's pip takes the last, and a folder of $PYTHONPATH is one itself. */
#define PACKAGES "{lib/python3*/{site,dist}-packages,local/lib/python3*/dist-packages,.}"

static GPtrArray *known;

static void add(const char *prefix)
{
	struct stat status;

	if (!known)
		known = g_ptr_array_new();
	/* Anybody could leave a library in a folder such as /tmp. */
	if (!prefix || known->len >= PREFIXES_MAX || stat(prefix, &status) ||
	    status.st_mode & S_IWOTH)
		return;

	g_autofree char *absolute = g_canonicalize_filename(prefix, NULL);
	void *interned = (void *)g_intern_string(absolute);
	if (!g_ptr_array_find(known, interned, NULL))
		g_ptr_array_add(known, interned);
}

static void add_matches(const char *folder, const char *pattern, GPtrArray *paths)
{
	g_autoptr(GString) whole = g_string_new(NULL);
	glob_t found;

	for (; *folder; folder++)
		g_string_append_printf(whole, strchr("\\*?[{},", *folder) ? "\\%c" : "%c", *folder);
	g_string_append_printf(whole, "/%s", pattern);
	if (glob(whole->str, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		g_autofree char *path = g_canonicalize_filename(found.gl_pathv[i], NULL);

		if (!g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
			g_ptr_array_add(paths, g_steal_pointer(&path));
	}
	globfree(&found);
}

static void add_parent(const char *program)
{
	g_autofree char *prefix = g_canonicalize_filename("../..", program);
	g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func(g_free);

	if (g_regex_match_simple("/bin/[^/]*$", program, G_REGEX_RAW, 0))
		add(prefix);
	/* pyenv puts a script on the path, which picks one of these. */
	if (strstr(program, "/shims/"))
		add_matches(prefix, "versions/*", versions);
	for (guint i = 0; i < versions->len; i++)
		add(versions->pdata[i]);
}

/* A virtual environment's Python is a link to the one whose packages it may share. */
static void add_program(const char *name)
{
	g_autofree char *found = g_find_program_in_path(name);
	g_autofree char *path = found ? g_canonicalize_filename(found, NULL) : NULL;
	g_autofree char *real = found ? realpath(found, NULL) : NULL;

	if (!real)
		return;
	add_parent(path);
	add_parent(real);
}

void prefixes_add_own(char *const *command)
{
	g_autofree char *own = g_build_filename(g_get_home_dir(), ".local", NULL);
	g_autofree char *toolkit = layout_find(LAYOUT_TOOLKIT, NULL);
	const char *modules = g_getenv("PYTHONPATH");
	g_auto(GStrv) folders = g_strsplit(modules ? modules : "", ":", -1);

	/* A launcher has the Python among its arguments, and torchrun lies beside one. */
	for (char *const *word = command; *word; word++)
		if (word == command || strstr(*word, "bin/python"))
			add_program(*word);
	for (char **folder = folders; *folder; folder++)
		add(*folder);
	prefixes_list();
	add_program("python3");
	add(own);
	add(toolkit);
}

void prefixes_add(char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add(prefixes[i]);
}

const GPtrArray *prefixes_list(void)
{
	add(g_getenv("VIRTUAL_ENV"));
	add(g_getenv("CONDA_PREFIX"));
	add(g_getenv("CUDA_HOME"));
	return known;
}

void prefixes_match(const char *prefix, const char *pattern, const char *wheel_pattern,
		    GPtrArray *paths)
{
	g_autofree char *in_packages = g_strconcat(PACKAGES "/", wheel_pattern, NULL);

	add_matches(prefix, in_packages, paths);
	add_matches(prefix, pattern, paths);
}
