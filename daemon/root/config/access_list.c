#include "daemon/root/config/access_list.h"

#include <grp.h>
#include <pwd.h>

#include "proto/support/failure.h"

#define EVERYONE "*"
#define NO_ONE "none"
#define SEPARATORS " \t,"
#define ID_MAX (G_MAXUINT32 - 1)

void access_list_finish(struct access_list *access_list)
{
	g_slist_free(access_list->users);
	g_slist_free(access_list->groups);
}

static bool look_up(const char *name, bool is_group, id_t *id)
{
	guint64 number;

	if (g_ascii_string_to_unsigned(name, 10, 0, ID_MAX, &number, NULL)) {
		*id = (id_t)number;
		return true;
	}

	const struct group *group = is_group ? getgrnam(name) : NULL;
	const struct passwd *user = is_group ? NULL : getpwnam(name);
	*id = group ? group->gr_gid : user ? user->pw_uid : 0;
	return group || user;
}

static bool is_no_one(const char *word)
{
	return !g_ascii_strcasecmp(word, NO_ONE);
}

static bool add_member(struct access_list *access_list, const char *word, GPtrArray *warnings,
		       GError **error)
{
	bool is_group = *word == '@';
	GSList **list = is_group ? &access_list->groups : &access_list->users;
	id_t id;

	if (g_str_equal(word, EVERYONE) || is_no_one(word))
		return fail(error, "'%s' must stand alone", word);
	if (look_up(word + is_group, is_group, &id))
		*list = g_slist_append(*list, GUINT_TO_POINTER(id));
	else if (is_group)
		g_ptr_array_add(warnings, g_strdup_printf("there is no group '%s'", word + 1));
	else if (look_up(word, true, &id))
		g_ptr_array_add(warnings,
				g_strdup_printf("there is no user '%s' (the group is written @%s)",
						word, word));
	else
		g_ptr_array_add(warnings, g_strdup_printf("there is no user '%s'", word));
	return true;
}

/* The groups of a directory service have spaces in their names. */
static bool is_one_name(const char *text)
{
	id_t id;

	return !strpbrk(text, SEPARATORS) || look_up(text + (*text == '@'), *text == '@', &id);
}

/* Quotes hold one name, or else a list. */
static bool add_members(struct access_list *access_list, const char *text, GPtrArray *warnings,
			GError **error)
{
	if (is_one_name(text))
		return !*text || add_member(access_list, text, warnings, error);

	g_auto(GStrv) words = g_strsplit_set(text, SEPARATORS, -1);
	for (char **word = words; *word; word++)
		if (**word && !add_member(access_list, *word, warnings, error))
			return false;
	return true;
}

bool access_list_parse(struct access_list *access_list, const char *value, GPtrArray *warnings,
		       GError **error)
{
	access_list->is_everyone = g_str_equal(value, EVERYONE);
	if (access_list->is_everyone || is_no_one(value))
		return true;

	g_auto(GStrv) parts = g_regex_split_simple(
		"(?<![^" SEPARATORS "])(?|\"([^\"]*)\"|'([^']*)')", value, G_REGEX_RAW, 0);
	for (char **part = parts; *part; part++)
		if (!add_members(access_list, *part, warnings, error))
			return false;
	return true;
}

bool access_list_includes(const struct access_list *access_list, const struct credentials *who)
{
	for (const GSList *group = access_list->groups; group; group = group->next)
		if (credentials_has_group(who, GPOINTER_TO_UINT(group->data)))
			return true;
	return access_list->is_everyone ||
	       g_slist_find(access_list->users, GUINT_TO_POINTER(who->uid));
}

bool access_list_is_empty(const struct access_list *access_list)
{
	return !access_list->is_everyone && !access_list->users && !access_list->groups;
}

void access_list_describe(const struct access_list *access_list, GString *text)
{
	if (access_list->is_everyone || access_list_is_empty(access_list))
		g_string_append(text, access_list->is_everyone ? " " EVERYONE : " " NO_ONE);
	for (const GSList *user = access_list->users; user; user = user->next)
		g_string_append_printf(text, " %u", GPOINTER_TO_UINT(user->data));
	for (const GSList *group = access_list->groups; group; group = group->next)
		g_string_append_printf(text, " @%u", GPOINTER_TO_UINT(group->data));
}
