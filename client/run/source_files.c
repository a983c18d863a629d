#include "client/run/source_files.h"

#include <inttypes.h>

#include "client/report/source_text.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define IMPORTED_MAX_BYTES (64UL << 20)

void source_files_init(struct source_files *files, struct recording *recording, bool are_imported)
{
	*files = (struct source_files){ recording, are_imported,
					.ids = g_hash_table_new_full(g_str_hash, g_str_equal,
								     g_free, NULL) };
}

void source_files_finish(struct source_files *files)
{
	if (files->left_out_count) {
		g_autofree char *text =
			g_strdup_printf("%u of %u source files could not be imported, such as %s.",
					files->left_out_count, g_hash_table_size(files->ids),
					files->first_left_out);
		Acu__Note note = ACU__NOTE__INIT;

		note.text = text;
		recording_add(files->recording,
			      &(Acu__Record)MESSAGE_WITH(ACU__RECORD, NOTE, note, &note));
	}
	g_free(files->first_left_out);
	g_hash_table_unref(files->ids);
}

static void record_file(struct source_files *files, Acu__SourceFile file)
{
	g_autoptr(GError) error = NULL;
	/* Even if it is not imported, its checksum will tell a page whether it has changed. */
	g_autofree char *text = source_text_read(&file, &error);

	if (text && strlen(text) > IMPORTED_MAX_BYTES - files->imported_bytes)
		failure_set(&error, "a report takes at most %lu MiB of sources",
			    IMPORTED_MAX_BYTES >> 20);
	if (files->are_imported && text && !error) {
		file.text = text;
		files->imported_bytes += strlen(text);
	} else if (files->are_imported && !files->left_out_count++) {
		files->first_left_out = g_strdup_printf("%s: %s", file.path, error->message);
	}
	recording_add(files->recording,
		      &(Acu__Record)MESSAGE_WITH(ACU__RECORD, SOURCE_FILE, source_file, &file));
}

/* The build folder in "build/../a.cu" may be gone by the time that a page wants the file. */
static char *resolve(const char *path)
{
	char *real = realpath(path, NULL);

	if (real)
		return real;
	return g_path_is_absolute(path) ? g_canonicalize_filename(path, NULL) : g_strdup(path);
}

uint32_t source_files_id(struct source_files *files, const Acu__SourceFile *compiled)
{
	g_autofree char *path = resolve(compiled->path);
	g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", compiled->size, path);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(files->ids, key));
	Acu__SourceFile file = *compiled;

	if (id)
		return id;
	file.id = g_hash_table_size(files->ids) + 1;
	file.path = path;
	g_hash_table_insert(files->ids, g_steal_pointer(&key), GUINT_TO_POINTER(file.id));
	record_file(files, file);
	return file.id;
}
