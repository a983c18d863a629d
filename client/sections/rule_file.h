/* Reads one .rules file, and keeps the line of each name in it for later notices. */
#pragma once

#include <glib.h>

#include "sections.pb-c.h"

enum mention_kind {
	MENTION_OPERAND,
	MENTION_SECTION,
	/* Where a value is defined. */
	MENTION_VALUE,
};

struct mention {
	enum mention_kind kind;
	char *name;
	unsigned line;
};

struct rule_file {
	const char *path;
	Acu__Rulebook *content;
	/* Of struct mention. */
	GArray *mentions;
};

/* NULL after a notice. The path is not copied. */
struct rule_file *rule_file_read(const char *path);
void rule_file_destroy(struct rule_file *file);
