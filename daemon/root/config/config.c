#include "daemon/root/config/config.h"

#include "daemon/root/config/endpoint.h"
#include "daemon/root/config/setting_table.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"
#include "proto/text/text_file.h"

#define FORBIDS "acud's configuration does not let this user "
#define NONE "none"

/* GKeyFile would do for the syntax, but it names no line and lets a repeated key win. */
struct parser {
	char **text;
	/* How many of its lines have been taken. */
	unsigned line;
	struct config *config;
	/* At most one of these two. */
	const char *section;
	struct counter_profile *profile;
	/* Where each setting was given, or 0. */
	unsigned lines[SETTING_COUNT];
	/* The profile that was asked for, which may be defined further down. */
	char *wanted;
	unsigned wanted_line;
};

struct config *config_create(void)
{
	struct config *config = g_new0(struct config, 1);

	config->rights[RIGHT_PROFILE].is_everyone = true;
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (setting_table[i].kind == SETTING_NUMBER)
			config->limits[setting_table[i].index] = setting_table[i].initial;
	config->shows_kernel_names = true;
	config->warnings = g_ptr_array_new_with_free_func(g_free);
	config->profiles = g_ptr_array_new_with_free_func((GDestroyNotify)counter_profile_destroy);
	return config;
}

struct config *config_create_permissive(void)
{
	struct config *config = config_create();

	for (size_t i = 0; i < RIGHT_COUNT; i++)
		config->rights[i].is_everyone = true;
	config->limits[LIMIT_MEMORY_MIB] = config->limits[LIMIT_MEMORY_MIB_PER_USER] = UINT_MAX;
	config->limits[LIMIT_IDLE_SECONDS] = UINT_MAX;
	return config;
}

void config_destroy(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < RIGHT_COUNT; i++)
		access_list_finish(&config->rights[i]);
	g_ptr_array_unref(config->profiles);
	g_ptr_array_unref(config->warnings);
	g_free(config->metrics_address);
	g_free(config);
}

static bool is_among(const char *value, const char *const *words)
{
	g_autofree char *lower = g_ascii_strdown(value, -1);

	return g_strv_contains(words, lower);
}

static bool parse_value(struct parser *parser, const struct setting *setting, const char *value,
			unsigned line, GError **error)
{
	struct config *config = parser->config;
	bool is_none = is_among(value, (const char *[]){ "", NONE, NULL });
	guint64 number;

	switch (setting->kind) {
	case SETTING_ACCESS_LIST:
		return access_list_parse(&config->rights[setting->index], value, config->warnings,
					 error);
	case SETTING_ADDRESS:
		config->metrics_address = is_none ? NULL : g_strdup(value);
		return is_none || endpoint_check(value, error);
	case SETTING_PROFILE:
		parser->wanted = is_none ? NULL : g_strdup(value);
		parser->wanted_line = line;
		return true;
	case SETTING_NAMES_SWITCH:
		config->shows_kernel_names =
			is_among(value, (const char *[]){ "yes", "true", "on", "1", NULL });
		return config->shows_kernel_names ||
		       is_among(value, (const char *[]){ "no", "false", "off", "0", NULL }) ||
		       fail(error, "%s takes yes or no, not '%s'", setting->key, value);
	default:
		if (!g_ascii_string_to_unsigned(value, 10, 1, setting->maximum, &number, NULL))
			return fail(error, "%s takes a whole number from 1 to %u, not '%s'",
				    setting->key, setting->maximum, value);
		config->limits[setting->index] = (unsigned)number;
		return true;
	}
}

static bool on_setting(struct parser *parser, const char *key, const char *value, unsigned line,
		       GError **error)
{
	struct nearest nearest;

	if (parser->profile)
		return counter_profile_set(parser->profile, key, value, line, error);
	nearest_init(&nearest, key);
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const struct setting *setting = &setting_table[i];

		nearest_offer(&nearest, setting->key);
		if (g_ascii_strcasecmp(key, setting->key))
			continue;
		if (g_strcmp0(parser->section, setting->section))
			return fail(error, "%s belongs under [%s]", key, setting->section);
		if (parser->lines[i])
			return fail(error, "%s was already set on line %u", key, parser->lines[i]);
		parser->lines[i] = line;
		return parse_value(parser, setting, value, line, error);
	}
	if (nearest.best)
		return fail(error, "there is no setting '%s'; the nearest is %s", key,
			    nearest.best);
	return fail(error, "there is no setting '%s'", key);
}

static const struct counter_profile *find_profile(const struct config *config, const char *name)
{
	for (guint i = 0; i < config->profiles->len; i++) {
		const struct counter_profile *profile = config->profiles->pdata[i];

		if (!g_ascii_strcasecmp(profile->name, name))
			return profile;
	}
	return NULL;
}

static bool on_heading(struct parser *parser, const char *heading, unsigned line, GError **error)
{
	g_autofree char *name = counter_profile_name_in(heading);

	parser->profile = NULL;
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		g_autofree char *known = g_strdup_printf("[%s]", setting_table[i].section);

		parser->section = setting_table[i].section;
		if (!g_ascii_strcasecmp(heading, known))
			return true;
	}
	if (!name)
		return fail(error,
			    "%s is not [" ACCESS_SECTION "], [" LIMITS_SECTION
			    "], [" MONITORING_SECTION "] or [" COUNTER_PROFILE " NAME]",
			    heading);

	const struct counter_profile *earlier = find_profile(parser->config, name);
	if (earlier)
		return fail(error, "%s was already begun on line %u", heading, earlier->line);
	parser->profile = counter_profile_create(name, line);
	g_ptr_array_add(parser->config->profiles, parser->profile);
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

	if (length < 2 || !strchr("\"'", *value) || strchr(value + 1, *value) != value + length - 1)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static char *next_line(struct parser *parser)
{
	char *line = parser->text[parser->line];

	if (!line)
		return NULL;
	parser->line++;
	cut_comment(line);
	return g_strstrip(line);
}

static int bracket_balance(const char *text)
{
	int balance = 0;

	for (; *text; text++)
		balance += (*text == '[') - (*text == ']');
	return balance;
}

static bool parse_line(struct parser *parser, char *line, GError **error)
{
	const unsigned number = parser->line;
	char *equals = strchr(line, '=');

	if (*line == '[')
		return on_heading(parser, line, number, error);
	if (!equals)
		return fail(error, "'%s' is not of the form NAME = VALUE", line);
	*equals = '\0';

	g_autoptr(GString) value = g_string_new(g_strstrip(equals + 1));
	for (int open = bracket_balance(value->str); open > 0;) {
		const char *more = next_line(parser);

		if (!more)
			return fail(error, "the [ in %s is never closed", g_strstrip(line));
		g_string_append_printf(value, " %s", more);
		open += bracket_balance(more);
	}
	return on_setting(parser, g_strstrip(line), unquote(value->str), number, error);
}

/* A value with an open bracket goes on in the next line. Errors start with "NAME:LINE: ". */
static bool parse_lines(struct parser *parser, const char *name, GError **error)
{
	GPtrArray *warnings = parser->config->warnings;

	for (char *line; (line = next_line(parser));) {
		const unsigned number = parser->line, earlier = warnings->len;

		if (*line && !parse_line(parser, line, error)) {
			g_prefix_error(error, "%s:%u: ", name, number);
			return false;
		}
		for (guint i = earlier; i < warnings->len; i++) {
			g_autofree char *clause = warnings->pdata[i];

			warnings->pdata[i] = g_strdup_printf(
				"%s:%u: %s, so that name grants nothing", name, number, clause);
		}
	}
	return true;
}

static bool settle_profiles(const struct parser *parser, const char *name, GError **error)
{
	struct config *config = parser->config;

	for (guint i = 0; i < config->profiles->len; i++) {
		const struct counter_profile *profile = config->profiles->pdata[i];

		if (!counter_profile_is_whole(profile, error)) {
			g_prefix_error(error, "%s:%u: ", name, profile->line);
			return false;
		}
	}
	config->profile = parser->wanted ? find_profile(config, parser->wanted) : NULL;
	return config->profile || !parser->wanted ||
	       fail(error, "%s:%u: there is no [" COUNTER_PROFILE " %s]", name, parser->wanted_line,
		    parser->wanted);
}

struct config *config_parse(const char *name, const char *text, GError **error)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	struct parser parser = { lines, .config = config_create() };

	if (!parse_lines(&parser, name, error) || !settle_profiles(&parser, name, error))
		g_clear_pointer(&parser.config, config_destroy);
	g_free(parser.wanted);
	return parser.config;
}

struct config *config_read(const char *path, GError **error)
{
	g_autofree char *text = text_file_read(path, NULL, error);

	if (text)
		return config_parse(path, text, error);
	g_prefix_error(error, "%s: ", path);
	return NULL;
}

Acu__Rights config_rights(const struct config *config, const struct credentials *who)
{
	Acu__Rights rights = ACU__RIGHTS__INIT;
	bool may_profile = access_list_includes(&config->rights[RIGHT_PROFILE], who);

	if (!may_profile)
		rights.why_no_session = FORBIDS "profile";
	if (!may_profile || !access_list_includes(&config->rights[RIGHT_DEVICE_COUNTERS], who))
		rights.why_no_sampling = FORBIDS "read device-wide counters";
	if (!may_profile || !access_list_includes(&config->rights[RIGHT_CLOCKS], who))
		rights.why_no_clocks = FORBIDS "lock clocks";
	return rights;
}

void config_describe_value(const struct config *config, const struct setting *setting,
			   GString *text)
{
	switch (setting->kind) {
	case SETTING_ACCESS_LIST:
		access_list_describe(&config->rights[setting->index], text);
		break;
	case SETTING_ADDRESS:
		g_string_append_printf(text, " %s",
				       config->metrics_address ? config->metrics_address : NONE);
		break;
	case SETTING_PROFILE:
		g_string_append_printf(text, " %s", config->profile ? config->profile->name : NONE);
		break;
	case SETTING_NAMES_SWITCH:
		g_string_append(text, config->shows_kernel_names ? " yes" : " no");
		break;
	default:
		g_string_append_printf(text, " %u", config->limits[setting->index]);
	}
}

char *config_describe(const struct config *config)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const struct setting *setting = &setting_table[i];

		if (!i || !g_str_equal(setting->section, setting_table[i - 1].section))
			g_string_append_printf(text, "[%s]\n", setting->section);
		g_string_append_printf(text, "%s =", setting->key);
		config_describe_value(config, setting, text);
		g_string_append_c(text, '\n');
	}
	if (config->profile)
		counter_profile_describe(config->profile, text);
	return g_string_free(text, false);
}

char *config_describe_monitoring(const struct config *config)
{
	g_autofree char *text = config_describe(config);

	/* All that follows is about monitoring. */
	return g_strdup(strstr(text, "[" MONITORING_SECTION));
}
