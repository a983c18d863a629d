#include "proto/text/printable.h"

static gboolean is_plain_ascii(char character)
{
	return character >= ' ' && character <= '~';
}

static gboolean is_harmless(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void printable_append(GString *out, const char *text)
{
	for (;;) {
		const char *start = text;

		while (is_plain_ascii(*text))
			text++;
		g_string_append_len(out, start, text - start);
		if (!*text)
			return;

		gunichar character = g_utf8_get_char_validated(text, -1);
		if (character < 0x80 || !g_unichar_validate(character)) {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		if (is_harmless(character))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, "\\u%04x", character);
		text = g_utf8_next_char(text);
	}
}

void printable_append_json(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	g_string_append_c(out, '"');
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == '"' || character == '\\')
			g_string_append_c(out, '\\');
		if (is_plain_ascii(*at) || character > 0xFFFF || is_harmless(character))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, "\\u%04x", character);
	}
	g_string_append_c(out, '"');
}

void printable_append_csv(GString *out, const char *text)
{
	char first = text[strspn(text, " ")];

	g_string_append(out, first && strchr("=+-@", first) ? "\"'" : "\"");

	size_t start = out->len;
	printable_append(out, text);
	for (size_t i = start; i < out->len; i++)
		if (out->str[i] == '"')
			g_string_insert_c(out, (gssize)i++, '"');
	g_string_append_c(out, '"');
}
