#include "daemon/root/config/ini.h"

#include "proto/support/failure.h"

struct reader {
	const struct ini_handlers *handlers;
	void *owner;
	char **lines;
	/* How many have been taken. */
	unsigned line;
};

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

static char *next_line(struct reader *reader)
{
	char *line = reader->lines[reader->line];

	if (!line)
		return NULL;
	reader->line++;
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

static bool parse_line(struct reader *reader, char *line, GError **error)
{
	const unsigned number = reader->line;
	char *equals = strchr(line, '=');

	if (*line == '[')
		return reader->handlers->on_heading(reader->owner, line, number, error);
	if (!equals)
		return fail(error, "'%s' is not of the form NAME = VALUE", line);
	*equals = '\0';

	g_autoptr(GString) value = g_string_new(g_strstrip(equals + 1));
	for (int open = bracket_balance(value->str); open > 0;) {
		const char *more = next_line(reader);

		if (!more)
			return fail(error, "the [ in %s is never closed", g_strstrip(line));
		g_string_append_printf(value, " %s", more);
		open += bracket_balance(more);
	}
	return reader->handlers->on_setting(reader->owner, g_strstrip(line), unquote(value->str),
					    number, error);
}

bool ini_parse(const char *name, const char *text, const struct ini_handlers *handlers, void *owner,
	       GError **error)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	struct reader reader = { handlers, owner, lines, 0 };

	for (char *line; (line = next_line(&reader));) {
		const unsigned number = reader.line;

		if (*line && !parse_line(&reader, line, error)) {
			g_prefix_error(error, "%s:%u: ", name, number);
			return false;
		}
	}
	return true;
}
