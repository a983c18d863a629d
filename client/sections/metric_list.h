/* Turns names, regex:, group: and breakdown: into plain metric names. */
#pragma once

#include "client/sections/library.h"

#define METRIC_LIST_MAX 4096

struct metric_list {
	/* Name lists. The optional ones are among `names` too; not every chip has them. */
	GPtrArray *names;
	GPtrArray *optional;
};

/* Where the prefixed forms look. */
struct metric_scope {
	const struct section_library *library;
	/* What regex: searches. If NULL, the library's names, and failing those the chip's native
	 * ones. */
	const GPtrArray *candidates;
	const char *chip;
	/* Otherwise a stem by itself stands for its plain roll-ups. */
	bool keeps_stems;
};

void metric_list_init(struct metric_list *list);
void metric_list_finish(struct metric_list *list);

/* An item that stands for nothing gets a notice. Only a bad expression or too many names fail. */
bool metric_list_add(struct metric_list *list, const char *item, const struct metric_scope *scope,
		     GError **error);
/* For the items of --metrics, which may also be stems, or names in capitals. */
bool metric_list_add_all(struct metric_list *list, const GPtrArray *items,
			 const struct metric_scope *scope, GError **error);
