/* A row of a program's table of options, from which its parser, help and manual all work. */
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
	/* In the program's struct of options. */
	size_t offset;
	/*
	 * For a choice, its values in the order of its enum, between bars. The shell completes
	 * FILE, PATH, FOLDER and REPORT as such.
	 */
	const char *argument;
	/* NULL hides the option from users. */
	const char *help;
	uint64_t minimum;
	uint64_t maximum;
};

#define HEADING(text)                                  \
	{                                              \
		.kind = OPTION_HEADING, .help = (text) \
	}
#define OPTION_IN(owner, long_name, short_name, type, field, ...)                   \
	{                                                                           \
		.name = (long_name), .letter = (short_name), .kind = OPTION_##type, \
		.offset = offsetof(owner, field), __VA_ARGS__                       \
	}

/* Empty for a flag. */
const char *option_argument(const struct option_entry *entry);

void option_print_help(const struct option_entry *table, size_t count);
