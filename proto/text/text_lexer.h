/* Splits protobuf text format into tokens. */
#pragma once

#include "proto/support/failure.h"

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

struct text_lexer {
	const char *at;
	struct text_position next;
	/* The current token. A string's text has its quotes and escapes resolved. */
	enum token_kind kind;
	GString *text;
	struct text_position start;
};

/* `text` is valid UTF-8 with LF line ends. Call text_lexer_advance() for the first token. */
void text_lexer_init(struct text_lexer *lexer, const char *text);
void text_lexer_finish(struct text_lexer *lexer);

/* An error begins with "LINE:COLUMN: ". */
bool text_lexer_advance(struct text_lexer *lexer, GError **error);
