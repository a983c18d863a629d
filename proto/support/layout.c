#include "proto/support/layout.h"

#include "config.h"
#include "proto/support/failure.h"

/* Relative to the parent of the program's folder: first as installed, then as built. */
static const char *const places[][2] = {
	[LAYOUT_DAEMON] = { INSTALL_BINDIR "/acud", "daemon/acud" },
	[LAYOUT_AGENT] = { INSTALL_AGENTDIR "/libacu-agent.so", "agent/libacu-agent.so" },
	[LAYOUT_SECTIONS] = { INSTALL_SECTIONDIR, "sections" },
	[LAYOUT_TOOLKIT] = { INSTALL_AGENTDIR "/toolkit", "toolkit" },
};

char *layout_find(enum layout_part part, GError **error)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", error);

	if (!program)
		return NULL;

	g_autofree char *root = g_canonicalize_filename("../..", program);
	for (size_t i = 0; i < COUNT_OF(places[part]); i++) {
		g_autofree char *path = g_canonicalize_filename(places[part][i], root);

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&path);
	}
	failure_set(error, "The installation is incomplete: %s/%s is missing.", root,
		    places[part][0]);
	return NULL;
}
