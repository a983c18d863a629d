/* Every option of acu, for both the parser and the help text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum option_kind {
	/* Not an option: it starts a group in the help text. */
	OPTION_HEADING,
	OPTION_FLAG,
	OPTION_BOOLEAN,
	OPTION_NUMBER,
	OPTION_CHOICE,
	OPTION_TEXT,
	/* Text that may be given several times. */
	OPTION_LIST,
};

struct option_entry {
	const char *name;
	char letter;
	enum option_kind kind;
	/* In struct options. */
	size_t offset;
	/* For a choice, its values in the order of its enum, between bars. */
	const char *argument;
	const char *help;
	uint64_t minimum;
	uint64_t maximum;
};

extern const struct option_entry option_table[];
extern const size_t option_count;
