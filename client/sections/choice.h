/* What --set, --section and --metrics come to, once their precedence is applied. */
#pragma once

#include "client/cli/options.h"

#define DEFAULT_SET "default"
#define LIVE_SET "live"

struct choice {
	/* NULL if sections or metrics were named instead. */
	const char *set;
	/* Name lists of what was written. */
	GPtrArray *section_items;
	GPtrArray *metric_items;
	/* False if none of the three options was given. */
	bool is_explicit;
};

/* Gives one notice if some option loses. Call choice_finish() in any case. */
bool choice_init(struct choice *choice, const struct options *options, GError **error);
void choice_finish(struct choice *choice);

/* Those of `sections` that are chosen, in order, for g_ptr_array_unref(). NULL for a wrong name. */
GPtrArray *choice_pick_sections(const struct choice *choice, const GPtrArray *sections,
				GError **error);

/* A sorted name list of the sets that these sections belong to. */
GPtrArray *choice_list_sets(const GPtrArray *sections);
