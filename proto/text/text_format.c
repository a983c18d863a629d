/* Translates text to the wire format and lets protobuf-c build the message from that. */
#include "proto/text/text_format.h"

#include "proto/support/failure.h"
#include "proto/text/nearest.h"

#define UNKNOWN_FIELDS_LISTED 16
#define TOKEN_BYTES_QUOTED 40
#define LEFT_CURLY_QUOTE 0x201C
#define RIGHT_CURLY_QUOTE 0x201D

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_STRING,
	TOKEN_SYMBOL,
};

struct text_position {
	unsigned line;
	unsigned column;
};

struct parser {
	const char *at;
	struct text_position next;
	/* The current token. A string's text has its quotes and escapes resolved. */
	enum token_kind kind;
	GString *text;
	struct text_position start;
	const struct text_format_hooks *hooks;
	int depth;
	GError **error;
};

static gunichar take(struct parser *parser)
{
	gunichar character = g_utf8_get_char(parser->at);

	if (character)
		parser->at = g_utf8_next_char(parser->at);
	if (character == '\n')
		parser->next = (struct text_position){ parser->next.line + 1, 1 };
	else
		parser->next.column++;
	return character;
}

static bool reject(const struct parser *parser, struct text_position where, const char *cause)
{
	return fail(parser->error, "%u:%u: %s", where.line, where.column, cause);
}

static bool skip_blanks(struct parser *parser)
{
	for (;;) {
		parser->start = parser->next;
		if (g_ascii_isspace(*parser->at)) {
			take(parser);
		} else if (*parser->at == '#' || !strncmp(parser->at, "//", 2)) {
			while (*parser->at && *parser->at != '\n')
				take(parser);
		} else if (!strncmp(parser->at, "/*", 2)) {
			const char *end = strstr(parser->at + 2, "*/");

			if (!end)
				return reject(parser, parser->start,
					      "this comment is never closed");
			while (parser->at < end + 2)
				take(parser);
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

/* g_strcompress() knows the other escapes, and is given these in octal. */
static bool take_hex_escape(struct parser *parser, GString *escaped)
{
	char kind = *parser->at, bytes[6];
	size_t most = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0, count = 0;
	gunichar value = 0;

	while (count < most && g_ascii_isxdigit(parser->at[1 + count]))
		value = value << 4 | g_ascii_xdigit_value(parser->at[1 + count++]);
	if (!count || (kind != 'x' && count < most))
		return false;
	for (size_t i = 0; i <= count; i++)
		take(parser);
	bytes[0] = (char)value;

	int length = kind == 'x' ? 1 : g_unichar_to_utf8(value, bytes);
	/* A NUL would cut the string short, so it is refused like any byte that is not UTF-8. */
	for (int i = 0; i < length; i++)
		g_string_append_printf(escaped, "\\%03o", value ? (guchar)bytes[i] : UCHAR_MAX);
	return true;
}

static bool read_string(struct parser *parser)
{
	gunichar opening = take(parser);
	g_autoptr(GString) escaped = g_string_new(NULL);

	for (;;) {
		gunichar character = take(parser);

		if (character == opening || (is_curly_quote(opening) && is_curly_quote(character)))
			break;
		if (character == '\\' && take_hex_escape(parser, escaped))
			continue;
		if (character == '\\') {
			g_string_append_c(escaped, '\\');
			character = take(parser);
		}
		if (!character || character == '\n')
			return reject(parser, parser->start,
				      "this string is not closed on its line");
		g_string_append_unichar(escaped, character);
	}

	g_autofree char *plain = g_strcompress(escaped->str);
	if (!g_utf8_validate(plain, -1, NULL))
		return reject(parser, parser->start, "the escapes in this string are not UTF-8");
	g_string_append(parser->text, plain);
	return true;
}

static bool is_word_character(char character)
{
	return g_ascii_isalnum(character) || (character && strchr("_.+-", character));
}

static bool advance(struct parser *parser)
{
	g_string_truncate(parser->text, 0);
	if (!skip_blanks(parser))
		return false;

	if (!*parser->at) {
		parser->kind = TOKEN_END;
	} else if (is_quote(g_utf8_get_char(parser->at))) {
		parser->kind = TOKEN_STRING;
		return read_string(parser);
	} else if (is_word_character(*parser->at)) {
		parser->kind = TOKEN_WORD;
		while (is_word_character(*parser->at))
			g_string_append_unichar(parser->text, take(parser));
	} else {
		parser->kind = TOKEN_SYMBOL;
		g_string_append_unichar(parser->text, take(parser));
	}
	return true;
}

static bool at_symbol(const struct parser *parser, char symbol)
{
	return parser->kind == TOKEN_SYMBOL && parser->text->str[0] == symbol;
}

static bool skip_optional(struct parser *parser, char symbol)
{
	return !at_symbol(parser, symbol) || advance(parser);
}

static bool expected(struct parser *parser, const char *what)
{
	if (parser->kind == TOKEN_END)
		return fail(parser->error, "%u:%u: expected %s, but the file ends",
			    parser->start.line, parser->start.column, what);
	return fail(parser->error, "%u:%u: expected %s, but found '%.*s'", parser->start.line,
		    parser->start.column, what, TOKEN_BYTES_QUOTED, parser->text->str);
}

/* `type` is NULL inside a skipped field, whose own fields are not worth listing. */
static const ProtobufCFieldDescriptor *find_field(struct parser *parser,
						  const ProtobufCMessageDescriptor *type)
{
	const char *name = parser->text->str;
	GPtrArray *unknown = parser->hooks->unknown_fields;

	if (!type)
		return NULL;
	for (unsigned i = 0; i < type->n_fields; i++)
		if (names_are_alike(name, type->fields[i].name))
			return &type->fields[i];
	if (unknown->len < UNKNOWN_FIELDS_LISTED &&
	    !g_ptr_array_find_with_equal_func(unknown, name, g_str_equal, NULL))
		g_ptr_array_add(unknown, g_strdup(name));
	return NULL;
}

static void put_varint(GString *wire, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(wire, (char)(value | 0x80));
	g_string_append_c(wire, (char)value);
}

static void put_bytes(GString *wire, const ProtobufCFieldDescriptor *field, const GString *bytes)
{
	put_varint(wire, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	put_varint(wire, bytes->len);
	g_string_append_len(wire, bytes->str, (gssize)bytes->len);
}

static bool visit(struct parser *parser, const ProtobufCFieldDescriptor *field, const char *value,
		  struct text_position start)
{
	const struct text_format_hooks *hooks = parser->hooks;
	g_autoptr(GError) refusal = NULL;

	return !hooks->visit || hooks->visit(hooks->context, field, value, start.line, &refusal) ||
	       reject(parser, start, refusal->message);
}

static bool parse_string(struct parser *parser, const ProtobufCFieldDescriptor *field,
			 GString *wire)
{
	struct text_position start = parser->start;
	g_autoptr(GString) joined = g_string_new(NULL);

	if (parser->kind != TOKEN_STRING)
		return expected(parser, "a string in quotes");
	while (parser->kind == TOKEN_STRING) {
		g_string_append(joined, parser->text->str);
		if (!advance(parser))
			return false;
	}
	if (field)
		put_bytes(wire, field, joined);
	return !field || visit(parser, field, joined->str, start);
}

static bool parse_number(struct parser *parser, const ProtobufCFieldDescriptor *field,
			 GString *wire)
{
	guint64 number;
	const char *text = parser->text->str;

	if (field->type == PROTOBUF_C_TYPE_BOOL) {
		number = !g_ascii_strcasecmp(text, "true");
		if (!number && g_ascii_strcasecmp(text, "false"))
			return expected(parser, "true or false");
	} else if (!g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &number, NULL)) {
		return expected(parser, "a whole number");
	}
	put_varint(wire, field->id << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
	put_varint(wire, number);
	return advance(parser);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by TEXT_FORMAT_MAX_DEPTH */
static bool parse_field(struct parser *parser, const ProtobufCMessageDescriptor *type,
			GString *wire);

static bool parse_block(struct parser *parser, const ProtobufCFieldDescriptor *field, GString *wire)
{
	struct text_position opened = parser->start;
	char closing = at_symbol(parser, '<') ? '>' : '}';
	g_autoptr(GString) inner = g_string_new(NULL);

	if (!at_symbol(parser, '{') && !at_symbol(parser, '<'))
		return expected(parser, "'{'");
	if (++parser->depth > TEXT_FORMAT_MAX_DEPTH)
		return reject(
			parser, opened,
			"blocks are nested more than " STRINGIFY(TEXT_FORMAT_MAX_DEPTH) " deep");
	if ((field && !visit(parser, field, NULL, opened)) || !advance(parser))
		return false;
	while (!at_symbol(parser, closing)) {
		if (parser->kind == TOKEN_END)
			return reject(parser, opened, "this block is never closed");
		if (!parse_field(parser, field ? field->descriptor : NULL, inner))
			return false;
	}
	parser->depth--;
	if (field)
		put_bytes(wire, field, inner);
	return advance(parser);
}

static bool parse_value(struct parser *parser, const ProtobufCFieldDescriptor *field, GString *wire)
{
	bool takes_word = field && field->type == PROTOBUF_C_TYPE_BYTES;

	if (takes_word && parser->kind != TOKEN_WORD && parser->kind != TOKEN_STRING)
		return expected(parser, "a word");
	if (takes_word)
		put_bytes(wire, field, parser->text);
	if (takes_word || (!field && parser->kind == TOKEN_WORD))
		return advance(parser);
	if (field ? field->type == PROTOBUF_C_TYPE_STRING : parser->kind == TOKEN_STRING)
		return parse_string(parser, field, wire);
	if (field && field->type != PROTOBUF_C_TYPE_MESSAGE)
		return parse_number(parser, field, wire);
	return parse_block(parser, field, wire);
}

static bool parse_list(struct parser *parser, const ProtobufCFieldDescriptor *field, GString *wire)
{
	if (!advance(parser))
		return false;
	while (!at_symbol(parser, ']'))
		if (!parse_value(parser, field, wire) || !skip_optional(parser, ','))
			return false;
	return advance(parser);
}

static bool parse_field(struct parser *parser, const ProtobufCMessageDescriptor *type,
			GString *wire)
{
	/* Examples in manuals stand for further fields with an ellipsis. */
	if (g_str_equal(parser->text->str, "...") || g_str_equal(parser->text->str, "…"))
		return advance(parser);
	if (parser->kind != TOKEN_WORD)
		return expected(parser, "a field name");

	const ProtobufCFieldDescriptor *field = find_field(parser, type);
	bool is_skipped_name = !field && names_are_alike(parser->text->str, "name");
	if (!advance(parser) || !skip_optional(parser, ':'))
		return false;
	if (is_skipped_name && parser->kind == TOKEN_STRING && parser->hooks->skipped_names)
		g_ptr_array_add(parser->hooks->skipped_names, g_strdup(parser->text->str));

	bool is_list =
		at_symbol(parser, '[') && (!field || field->label == PROTOBUF_C_LABEL_REPEATED);
	return (is_list ? parse_list : parse_value)(parser, field, wire) &&
	       skip_optional(parser, ',') && skip_optional(parser, ';');
}
/* NOLINTEND(misc-no-recursion) */

void *text_format_parse(const ProtobufCMessageDescriptor *type, const char *text,
			const struct text_format_hooks *hooks, GError **error)
{
	g_autoptr(GString) wire = g_string_new(NULL), token = g_string_new(NULL);
	struct parser parser = { text, { 1, 1 }, .text = token, .hooks = hooks, .error = error };

	bool parsed = advance(&parser);
	while (parsed && parser.kind != TOKEN_END)
		parsed = parse_field(&parser, type, wire);
	if (!parsed)
		return NULL;

	void *message = protobuf_c_message_unpack(type, NULL, wire->len, (uint8_t *)wire->str);
	if (!message)
		failure_set(error, "1:1: there is not enough memory for this file");
	return message;
}
