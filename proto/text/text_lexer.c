#include "proto/text/text_lexer.h"

#define LEFT_CURLY_QUOTE 0x201C
#define RIGHT_CURLY_QUOTE 0x201D

void text_lexer_init(struct text_lexer *lexer, const char *text)
{
	*lexer = (struct text_lexer){ .at = text, .next = { 1, 1 }, .text = g_string_new(NULL) };
}

void text_lexer_finish(struct text_lexer *lexer)
{
	g_string_free(lexer->text, true);
}

static gunichar take(struct text_lexer *lexer)
{
	gunichar character = g_utf8_get_char(lexer->at);

	if (character)
		lexer->at = g_utf8_next_char(lexer->at);
	if (character == '\n')
		lexer->next = (struct text_position){ lexer->next.line + 1, 1 };
	else
		lexer->next.column++;
	return character;
}

static bool reject(const struct text_lexer *lexer, const char *cause, GError **error)
{
	return fail(error, "%u:%u: %s", lexer->start.line, lexer->start.column, cause);
}

static bool skip_blanks(struct text_lexer *lexer, GError **error)
{
	for (;;) {
		lexer->start = lexer->next;
		if (g_ascii_isspace(*lexer->at)) {
			take(lexer);
		} else if (*lexer->at == '#' || !strncmp(lexer->at, "//", 2)) {
			while (*lexer->at && *lexer->at != '\n')
				take(lexer);
		} else if (!strncmp(lexer->at, "/*", 2)) {
			const char *end = strstr(lexer->at + 2, "*/");

			if (!end)
				return reject(lexer, "this comment is never closed", error);
			while (lexer->at < end + 2)
				take(lexer);
		} else {
			return true;
		}
	}
}

/* Word processors and web pages turn straight quotes into curly ones. */
static bool is_curly_quote(gunichar character)
{
	return character == LEFT_CURLY_QUOTE || character == RIGHT_CURLY_QUOTE;
}

static bool is_quote(gunichar character)
{
	return character == '"' || character == '\'' || is_curly_quote(character);
}

static bool read_string(struct text_lexer *lexer, GError **error)
{
	gunichar opening = take(lexer);
	g_autoptr(GString) escaped = g_string_new(NULL);

	for (;;) {
		gunichar character = take(lexer);

		if (character == opening || (is_curly_quote(opening) && is_curly_quote(character)))
			break;
		if (character == '\\') {
			g_string_append_c(escaped, '\\');
			character = take(lexer);
		}
		if (!character || character == '\n')
			return reject(lexer, "this string is not closed on its line", error);
		g_string_append_unichar(escaped, character);
	}

	g_autofree char *plain = g_strcompress(escaped->str);
	if (!g_utf8_validate(plain, -1, NULL))
		return reject(lexer, "the escapes in this string are not UTF-8", error);
	g_string_append(lexer->text, plain);
	return true;
}

static bool is_word_character(char character)
{
	return g_ascii_isalnum(character) || (character && strchr("_.+-", character));
}

bool text_lexer_advance(struct text_lexer *lexer, GError **error)
{
	g_string_truncate(lexer->text, 0);
	if (!skip_blanks(lexer, error))
		return false;

	if (!*lexer->at) {
		lexer->kind = TOKEN_END;
	} else if (is_quote(g_utf8_get_char(lexer->at))) {
		lexer->kind = TOKEN_STRING;
		return read_string(lexer, error);
	} else if (is_word_character(*lexer->at)) {
		lexer->kind = TOKEN_WORD;
		while (is_word_character(*lexer->at))
			g_string_append_unichar(lexer->text, take(lexer));
	} else {
		lexer->kind = TOKEN_SYMBOL;
		g_string_append_unichar(lexer->text, take(lexer));
	}
	return true;
}
