/* A CUPTI that tells only its version, which is the number in the file `version` beside it. */
#include <dlfcn.h>
#include <glib.h>

int cuptiGetVersion(unsigned *version);

int cuptiGetVersion(unsigned *version)
{
	g_autofree char *text = NULL;
	Dl_info own;

	dladdr(__func__, &own);

	g_autofree char *path = g_canonicalize_filename("../version", own.dli_fname);
	g_file_get_contents(path, &text, NULL, NULL);
	*version = text ? g_ascii_strtoull(text, NULL, 10) : 0;
	return 0;
}
