#include "daemon/monitor/configuration.h"

#include <grp.h>
#include <pwd.h>

#include "proto/support/failure.h"
#include "proto/support/nearest.h"
#include "proto/text_file.h"

#define ACCESS "access"
#define LIMITS "limits"
#define EVERYONE "*"
#define NO_ONE "none"
#define ID_MAX (G_MAXUINT32 - 1)
#define SECONDS_PER_DAY 86400

static const struct setting {
	const char *section;
	const char *key;
	/* An enum right, or with a maximum an enum limit. */
	unsigned index;
	unsigned initial;
	unsigned maximum;
} settings[] = {
	{ ACCESS, "profile", RIGHT_PROFILE, 0, 0 },
	{ ACCESS, "device-counters", RIGHT_DEVICE_COUNTERS, 0, 0 },
	{ ACCESS, "clocks", RIGHT_CLOCKS, 0, 0 },
	{ LIMITS, "sessions", LIMIT_SESSIONS, 1024, 4096 },
	{ LIMITS, "sessions-per-user", LIMIT_SESSIONS_PER_USER, 128, 4096 },
	{ LIMITS, "memory-mib-per-user", LIMIT_MEMORY_MIB_PER_USER, 16384, 1 << 24 },
	{ LIMITS, "idle-seconds", LIMIT_IDLE_SECONDS, 60, SECONDS_PER_DAY },
	{ LIMITS, "lease-seconds", LIMIT_LEASE_SECONDS, 120, SECONDS_PER_DAY },
};

struct parser {
	struct config *config;
	const char *section;
	unsigned line;
	/* Where each setting was given, or 0. */
	unsigned lines[COUNT_OF(settings)];
};

struct config *config_create(void)
{
	struct config *config = g_new0(struct config, 1);

	for (size_t i = 0; i < RIGHT_COUNT; i++) {
		config->rights[i].users = g_array_new(false, false, sizeof(uid_t));
		config->rights[i].groups = g_array_new(false, false, sizeof(gid_t));
	}
	config->rights[RIGHT_PROFILE].is_everyone = true;
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (settings[i].maximum)
			config->limits[settings[i].index] = settings[i].initial;
	return config;
}

struct config *config_create_permissive(void)
{
	struct config *config = config_create();

	for (size_t i = 0; i < RIGHT_COUNT; i++)
		config->rights[i].is_everyone = true;
	config->limits[LIMIT_MEMORY_MIB_PER_USER] = config->limits[LIMIT_IDLE_SECONDS] = UINT_MAX;
	return config;
}

void config_destroy(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < RIGHT_COUNT; i++) {
		g_array_unref(config->rights[i].users);
		g_array_unref(config->rights[i].groups);
	}
	g_free(config);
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

static bool add_member(struct audience *audience, const char *word, GError **error)
{
	bool is_group = *word == '@';
	id_t id;

	if (g_str_equal(word, EVERYONE) || g_str_equal(word, NO_ONE))
		return fail(error, "'%s' must stand alone", word);
	if (look_up(word + is_group, is_group, &id)) {
		g_array_append_val(is_group ? audience->groups : audience->users, id);
		return true;
	}
	if (is_group)
		return fail(error, "there is no group '%s'", word + 1);
	if (look_up(word, true, &id))
		return fail(error, "there is no user '%s'; the group is written @%s", word, word);
	return fail(error, "there is no user '%s'; give users, @groups, " EVERYONE " or " NO_ONE,
		    word);
}

static bool parse_audience(struct audience *audience, const char *value, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(value, " \t,", -1);

	audience->is_everyone = g_str_equal(value, EVERYONE);
	if (audience->is_everyone || g_str_equal(value, NO_ONE))
		return true;
	for (char **word = words; *word; word++)
		if (**word && !add_member(audience, *word, error))
			return false;
	return true;
}

static bool parse_value(struct config *config, const struct setting *setting, const char *value,
			GError **error)
{
	guint64 number;

	if (!setting->maximum)
		return parse_audience(&config->rights[setting->index], value, error);
	if (!g_ascii_string_to_unsigned(value, 10, 1, setting->maximum, &number, NULL))
		return fail(error, "%s takes a whole number from 1 to %u, not '%s'", setting->key,
			    setting->maximum, value);
	config->limits[setting->index] = (unsigned)number;
	return true;
}

static bool parse_setting(struct parser *parser, const char *key, const char *value, GError **error)
{
	struct nearest nearest;

	nearest_init(&nearest, key);
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const struct setting *setting = &settings[i];

		nearest_offer(&nearest, setting->key);
		if (g_ascii_strcasecmp(key, setting->key))
			continue;
		if (g_strcmp0(parser->section, setting->section))
			return fail(error, "%s belongs under [%s]", key, setting->section);
		if (parser->lines[i])
			return fail(error, "%s was already set on line %u", key, parser->lines[i]);
		parser->lines[i] = parser->line;
		return parse_value(parser->config, setting, value, error);
	}
	if (nearest.best)
		return fail(error, "there is no setting '%s'; the nearest is %s", key,
			    nearest.best);
	return fail(error, "there is no setting '%s'", key);
}

static bool parse_heading(struct parser *parser, const char *heading, GError **error)
{
	if (!g_ascii_strcasecmp(heading, "[" ACCESS "]"))
		parser->section = ACCESS;
	else if (!g_ascii_strcasecmp(heading, "[" LIMITS "]"))
		parser->section = LIMITS;
	else
		return fail(error, "%s is not [" ACCESS "] or [" LIMITS "]", heading);
	return true;
}

/* As in other INI files, "a;b" holds no comment. It is then a name that nobody has. */
static void cut_comment(char *line)
{
	for (char *at = line; *at; at++) {
		if ((*at == '#' || *at == ';') && (at == line || g_ascii_isspace(at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || *value != '"' || value[length - 1] != '"')
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static bool parse_line(struct parser *parser, char *line, GError **error)
{
	cut_comment(line);
	if (!*g_strstrip(line))
		return true;
	if (*line == '[')
		return parse_heading(parser, line, error);

	char *equals = strchr(line, '=');
	if (!equals)
		return fail(error, "'%s' is not of the form NAME = VALUE", line);
	*equals = '\0';
	return parse_setting(parser, g_strstrip(line), unquote(g_strstrip(equals + 1)), error);
}

/* GKeyFile would do, but it names no line and lets a repeated key win silently. */
struct config *config_parse(const char *name, const char *text, GError **error)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	struct parser parser = { .config = config_create() };

	while (lines[parser.line]) {
		if (!parse_line(&parser, lines[parser.line++], error)) {
			g_prefix_error(error, "%s:%u: ", name, parser.line);
			config_destroy(parser.config);
			return NULL;
		}
	}
	return parser.config;
}

struct config *config_read(const char *path, GError **error)
{
	g_autofree char *text = text_file_read(path, error);

	if (text)
		return config_parse(path, text, error);
	g_prefix_error(error, "%s: ", path);
	return NULL;
}

bool config_allows(const struct config *config, enum right right, const struct credentials *who)
{
	const struct audience *audience = &config->rights[right];

	for (guint i = 0; i < audience->users->len; i++)
		if (g_array_index(audience->users, uid_t, i) == who->uid)
			return true;
	for (guint i = 0; i < audience->groups->len; i++)
		if (credentials_has_group(who, g_array_index(audience->groups, gid_t, i)))
			return true;
	return audience->is_everyone;
}

static bool is_empty(const struct audience *audience)
{
	return !audience->is_everyone && !audience->users->len && !audience->groups->len;
}

bool config_allows_anyone(const struct config *config, enum right right)
{
	return !is_empty(&config->rights[right]);
}

static void describe_audience(GString *text, const struct audience *audience)
{
	if (audience->is_everyone || is_empty(audience))
		g_string_append(text, audience->is_everyone ? " " EVERYONE : " " NO_ONE);
	for (guint i = 0; i < audience->users->len; i++)
		g_string_append_printf(text, " %u", g_array_index(audience->users, uid_t, i));
	for (guint i = 0; i < audience->groups->len; i++)
		g_string_append_printf(text, " @%u", g_array_index(audience->groups, gid_t, i));
}

char *config_describe(const struct config *config)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const struct setting *setting = &settings[i];

		if (!i || !g_str_equal(setting->section, settings[i - 1].section))
			g_string_append_printf(text, "[%s]\n", setting->section);
		g_string_append_printf(text, "%s =", setting->key);
		if (setting->maximum)
			g_string_append_printf(text, " %u", config->limits[setting->index]);
		else
			describe_audience(text, &config->rights[setting->index]);
		g_string_append_c(text, '\n');
	}
	return g_string_free(text, false);
}
