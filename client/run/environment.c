#include "client/run/environment.h"

#include <glib.h>

#include "client/base/notice.h"

static bool list_contains(const char *list, const char *item)
{
	g_auto(GStrv) items = g_strsplit(list, ":", -1);

	return g_strv_contains((const char *const *)items, item);
}

/* A monitored job may name another installation's agent, and two would see each launch twice. */
static char *put_in_front(const char *library, const char *list)
{
	g_autofree char *name = g_path_get_basename(library);
	g_auto(GStrv) items = g_strsplit(list, ":", -1);
	GString *joined = g_string_new(library);

	for (char **item = items; *item; item++) {
		g_autofree char *other = g_path_get_basename(*item);

		if (!g_str_equal(other, name))
			g_string_append_printf(joined, ":%s", *item);
	}
	return g_string_free(joined, false);
}

char **environment_export(char **environment, const Acu__Variable *variable)
{
	const char *old = g_environ_getenv(environment, variable->name);

	/* Some frameworks set "none" to keep injected profilers out. */
	if (!old || !*old || g_str_equal(old, "none"))
		return g_environ_setenv(environment, variable->name, variable->value, true);
	if (list_contains(old, variable->value))
		return environment;
	if (!variable->is_list) {
		notice(NOTICE_WARNING, "%s was set to %s; acu replaces it for the program.",
		       variable->name, old);
		return g_environ_setenv(environment, variable->name, variable->value, true);
	}

	g_autofree char *joined = put_in_front(variable->value, old);
	return g_environ_setenv(environment, variable->name, joined, true);
}
