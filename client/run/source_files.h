/* Gives each source file of a session one record, with its text if that is wanted. */
#pragma once

#include "client/run/recording.h"

struct source_files {
	struct recording *recording;
	bool are_imported;
	/* By size and path. */
	GHashTable *ids;
	size_t imported_bytes;
	unsigned left_out_count;
	/* The first that could not be imported, and why. */
	char *first_left_out;
};

void source_files_init(struct source_files *files, struct recording *recording, bool are_imported);

/* Warns of files that could not be imported. */
void source_files_finish(struct source_files *files);

/* Records a file that is new. `compiled` has the path and the size that the binary gives. */
uint32_t source_files_id(struct source_files *files, const Acu__SourceFile *compiled);
