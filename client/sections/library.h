/* The section files, metric definitions and rules that acu can find. */
#pragma once

#include "client/cli/options.h"
#include "client/sections/definitions.h"
#include "session.pb-c.h"

#define SECTION_FOLDER_MAX_DEPTH 16
#define SECTION_FILES_MAX 1024

struct section_library {
	/* Of Acu__Section, in display order. */
	GPtrArray *sections;
	GHashTable *paths_by_identifier;
	struct definitions definitions;
	Acu__Rulebook *rules;
	GPtrArray *messages;
	bool has_user_folders;
};

/*
 * Reads the user's folders, then acu's own, then the PPU SDK's; the first to use a name keeps it.
 * A broken file gets a notice and is left out. Call section_library_finish() in any case.
 */
bool section_library_load(struct section_library *library, const struct options *options,
			  GError **error);
void section_library_finish(struct section_library *library);

bool section_folders_are_named(const struct options *options);

/* A sorted name list of all that sections and definitions mention, for g_ptr_array_unref(). */
GPtrArray *section_library_names(const struct section_library *library);

/* Asks acud about a chip's metrics, and completes the query for it. `chip` may be NULL for this
 * machine's. For message_free(), or NULL. */
Acu__Catalogue *section_library_ask(Acu__CatalogueQuery *query,
				    const struct section_library *library, const char *chip,
				    GError **error);
