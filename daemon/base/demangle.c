#include "daemon/base/demangle.h"

#include <glib.h>

/* Otherwise libiberty declares a basename() that clashes with glibc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* The default limit refuses symbols over 1,024 bytes, which template libraries pass with ease. */
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

char *demangle_full(const char *symbol)
{
	char *full =
		strlen(symbol) <= DEMANGLE_MAX_BYTES ? cplus_demangle_v3(symbol, OPTIONS) : NULL;

	return full ? full : g_strdup(symbol);
}

static const struct demangle_component *innermost_name(const struct demangle_component *part)
{
	while (part && part->type != DEMANGLE_COMPONENT_NAME) {
		switch (part->type) {
		case DEMANGLE_COMPONENT_TYPED_NAME:
		case DEMANGLE_COMPONENT_TEMPLATE:
		case DEMANGLE_COMPONENT_TAGGED_NAME:
		case DEMANGLE_COMPONENT_CLONE:
			part = part->u.s_binary.left;
			break;
		case DEMANGLE_COMPONENT_QUAL_NAME:
		case DEMANGLE_COMPONENT_LOCAL_NAME:
			part = part->u.s_binary.right;
			break;
		default:
			return NULL;
		}
	}
	return part;
}

char *demangle_function(const char *symbol)
{
	g_autofree void *tree_memory = NULL;
	const struct demangle_component *name = NULL;

	if (g_str_has_prefix(symbol, "_Z") && strlen(symbol) <= DEMANGLE_MAX_BYTES)
		name = innermost_name(cplus_demangle_v3_components(symbol, OPTIONS, &tree_memory));
	return name ? g_strndup(name->u.s_name.s, name->u.s_name.len) : demangle_full(symbol);
}
