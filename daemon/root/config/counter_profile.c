#include "daemon/root/config/counter_profile.h"

#include "daemon/backends/sampling.h"
#include "proto/support/failure.h"

#define MODE_KEY "sampling-mode"
#define SETS_KEY "counters"
#define SETS_MAX 64
#define NAME_MAX_BYTES 256
#define NAME_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"

static const char *const mode_names[] = {
	[MODE_CONSTANT] = "constant",
	[MODE_GPU_ID] = "gpu-id",
	[MODE_PERIODIC] = "periodic",
};

static bool is_name(const char *text)
{
	size_t length = strspn(text, NAME_LETTERS);

	return length && length <= NAME_MAX_BYTES && !text[length];
}

char *counter_profile_name_in(const char *heading)
{
	const char *const start = "[" COUNTER_PROFILE " ";

	if (g_ascii_strncasecmp(heading, start, strlen(start)) || !g_str_has_suffix(heading, "]"))
		return NULL;

	g_autofree char *name =
		g_strndup(heading + strlen(start), strlen(heading) - strlen(start) - 1);
	return is_name(g_strstrip(name)) ? g_steal_pointer(&name) : NULL;
}

static GPtrArray *create_set_list(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

struct counter_profile *counter_profile_create(const char *name, unsigned line)
{
	struct counter_profile *profile = g_new(struct counter_profile, 1);

	*profile = (struct counter_profile){ g_strdup(name), MODE_CONSTANT, create_set_list(),
					     .line = line };
	return profile;
}

void counter_profile_destroy(struct counter_profile *profile)
{
	g_ptr_array_unref(profile->sets);
	g_free(profile->name);
	g_free(profile);
}

static bool parse_mode(struct counter_profile *profile, const char *value, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(mode_names); i++) {
		profile->mode = i;
		if (!g_ascii_strcasecmp(value, mode_names[i]))
			return true;
	}
	return fail(error, MODE_KEY " takes constant, gpu-id or periodic, not '%s'", value);
}

static bool add_set(struct counter_profile *profile, GVariant *list, GError **error)
{
	size_t count;
	char **names = g_variant_dup_strv(list, &count);

	g_ptr_array_add(profile->sets, names);
	if (profile->sets->len > SETS_MAX)
		return fail(error, "a profile holds at most %d sets", SETS_MAX);
	if (!count || count > SAMPLING_PASS_MAX_COUNTERS)
		return fail(error, "a set holds from 1 to %d counters", SAMPLING_PASS_MAX_COUNTERS);
	for (char **name = names; *name; name++) {
		if (!is_name(*name))
			return fail(error, "'%s' is no counter's name", *name);
		if (g_strv_contains((const char *const *)name + 1, *name))
			return fail(error, "%s stands twice in one set", *name);
	}
	return true;
}

/* GLib's notation for lists of strings includes JSON's. */
static GVariant *parse_list(const char *type, const char *value)
{
	return g_variant_parse(G_VARIANT_TYPE(type), value, NULL, NULL, NULL);
}

static bool parse_sets(struct counter_profile *profile, const char *value, GError **error)
{
	g_autoptr(GVariant) flat = parse_list("as", value);
	g_autoptr(GVariant) nested = flat ? NULL : parse_list("aas", value);

	if (flat)
		return add_set(profile, flat, error);
	if (!nested)
		return fail(error,
			    SETS_KEY " takes a JSON list such as [\"a\", \"b\"], or a list of "
				     "such lists, not '%s'",
			    value);
	for (size_t i = 0; i < g_variant_n_children(nested); i++) {
		g_autoptr(GVariant) list = g_variant_get_child_value(nested, i);

		if (!add_set(profile, list, error))
			return false;
	}
	return true;
}

bool counter_profile_set(struct counter_profile *profile, const char *key, const char *value,
			 unsigned line, GError **error)
{
	bool is_mode = !g_ascii_strcasecmp(key, MODE_KEY);
	unsigned *given = is_mode ? &profile->mode_line : &profile->sets_line;

	if (!is_mode && g_ascii_strcasecmp(key, SETS_KEY))
		return fail(error,
			    "[" COUNTER_PROFILE " %s] takes " MODE_KEY " and " SETS_KEY
			    ", not '%s'",
			    profile->name, key);
	if (*given)
		return fail(error, "%s was already set on line %u", key, *given);
	*given = line;
	return (is_mode ? parse_mode : parse_sets)(profile, value, error);
}

bool counter_profile_is_whole(const struct counter_profile *profile, GError **error)
{
	unsigned count = profile->sets->len;

	if (!count)
		return fail(error, "the profile %s has no " SETS_KEY, profile->name);
	if (profile->mode == MODE_CONSTANT && count > 1)
		return fail(error, "the profile %s has %u sets, and constant takes exactly one",
			    profile->name, count);
	return profile->mode != MODE_GPU_ID || count > 1 ||
	       fail(error, "the profile %s has one set, and gpu-id takes two or more",
		    profile->name);
}

GPtrArray *counter_profile_sets_of(const struct counter_profile *profile, unsigned card)
{
	GPtrArray *sets = create_set_list();

	for (guint i = 0; i < profile->sets->len; i++)
		if (profile->mode != MODE_GPU_ID || i == card % profile->sets->len)
			g_ptr_array_add(sets, g_strdupv(profile->sets->pdata[i]));
	return sets;
}

void counter_profile_describe(const struct counter_profile *profile, GString *text)
{
	g_string_append_printf(text,
			       "[" COUNTER_PROFILE " %s]\n" MODE_KEY " = %s\n" SETS_KEY " = [",
			       profile->name, mode_names[profile->mode]);
	for (guint i = 0; i < profile->sets->len; i++) {
		g_autofree char *names = g_strjoinv("\", \"", profile->sets->pdata[i]);

		g_string_append_printf(text, "%s[\"%s\"]", i ? ", " : "", names);
	}
	g_string_append(text, "]\n");
}
