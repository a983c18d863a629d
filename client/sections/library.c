#include "client/sections/library.h"

#include <stdlib.h>

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/sections/rulebook.h"
#include "client/sections/section.h"
#include "client/sections/section_file.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

struct loader {
	struct section_library *library;
	/* The real paths of the folders read so far. */
	GHashTable *folders;
	GPtrArray *rule_paths;
	unsigned file_count;
	/* The vendor's own files use our identifiers as a matter of course. */
	bool expects_duplicates;
};

static const Acu__Section *find_section(const struct section_library *library,
					const char *identifier)
{
	for (guint i = 0; i < library->sections->len; i++)
		if (g_str_equal(((Acu__Section *)library->sections->pdata[i])->identifier,
				identifier))
			return library->sections->pdata[i];
	return NULL;
}

static void add_section(struct loader *loader, Acu__Section *section, const char *path)
{
	struct section_library *library = loader->library;
	const Acu__Section *earlier = find_section(library, section->identifier);

	if (!*section->identifier) {
		notice(NOTICE_WARNING, "%s has no Identifier. The file is left out.", path);
	} else if (!earlier) {
		g_ptr_array_add(library->sections, section);
		g_hash_table_insert(library->paths_by_identifier, section->identifier,
				    g_strdup(path));
		definitions_add(&library->definitions, section->metric_definitions, path);
	} else if (!loader->expects_duplicates && !message_equal(&earlier->base, &section->base)) {
		notice(NOTICE_WARNING, "Duplicate identifier %s: %s is used, and %s is left out.",
		       section->identifier,
		       (char *)g_hash_table_lookup(library->paths_by_identifier,
						   section->identifier),
		       path);
	}
}

static bool has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(path, '.');

	return dot && !g_ascii_strcasecmp(dot, extension);
}

static bool load_file(struct loader *loader, const char *path, GError **error)
{
	bool is_section = has_extension(path, ".section");
	bool is_rules = has_extension(path, ".rules");

	if (!is_section && !is_rules && !has_extension(path, ".metrics"))
		return true;
	if (++loader->file_count > SECTION_FILES_MAX)
		return fail(error, "There are more than %d section files.", SECTION_FILES_MAX);
	if (is_rules) {
		g_ptr_array_add(loader->rule_paths, g_strdup(path));
		return true;
	}

	void *message = section_file_read(path, is_section ? &acu__section__descriptor
							   : &acu__metric_definitions__descriptor);
	g_ptr_array_add(loader->library->messages, message);
	if (message && is_section)
		add_section(loader, message, path);
	else
		definitions_add(&loader->library->definitions, message, path);
	return true;
}

static GPtrArray *list_folder(const char *folder, GError **error)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
	GPtrArray *paths = listing ? name_list_create() : NULL;

	/* Hidden files are editors' and archivers' litter. */
	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (*name != '.')
			g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
	if (paths)
		name_list_sort(paths);
	return paths;
}

/* NOLINTNEXTLINE(misc-no-recursion): `levels` falls */
static bool load_folder(struct loader *loader, const char *folder, int levels, GError **error)
{
	g_autoptr(GPtrArray) paths = list_folder(folder, error);
	char *real_path = paths ? realpath(folder, NULL) : NULL;

	if (!real_path || !g_hash_table_add(loader->folders, real_path))
		return paths != NULL;
	for (guint i = 0; i < paths->len; i++) {
		const char *path = paths->pdata[i];
		g_autoptr(GError) why = NULL;

		if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
			if (!load_file(loader, path, error))
				return false;
		} else if (levels && !load_folder(loader, path, levels - 1, &why)) {
			if (loader->file_count > SECTION_FILES_MAX)
				return fail(error, "%s", why->message);
			notice(NOTICE_WARNING, "%s", why->message);
		}
	}
	return true;
}

static bool load_folders(struct loader *loader, const GPtrArray *folders, int levels,
			 GError **error)
{
	for (guint i = 0; folders && i < folders->len; i++)
		if (!load_folder(loader, folders->pdata[i], levels, error))
			return false;
	return true;
}

static bool load_standard_folders(struct loader *loader, GError **error)
{
	g_autofree char *own = layout_find(LAYOUT_SECTIONS, error);
	const char *sdk = g_getenv("PPU_SDK");
	g_autofree char *vendors =
		sdk && *sdk ? g_build_filename(sdk, "asight/sections", NULL) : NULL;

	if (!own || !load_folder(loader, own, 0, error))
		return false;
	loader->expects_duplicates = true;
	return !vendors || !g_file_test(vendors, G_FILE_TEST_IS_DIR) ||
	       load_folder(loader, vendors, 0, error);
}

/* Sections that give no order come last. */
static int compare_order(const void *left, const void *right)
{
	const Acu__Section *a = *(Acu__Section *const *)left;
	const Acu__Section *b = *(Acu__Section *const *)right;

	if (a->order != b->order)
		return a->order - 1 < b->order - 1 ? -1 : 1;
	return strcmp(a->identifier, b->identifier);
}

bool section_library_load(struct section_library *library, const struct options *options,
			  GError **error)
{
	g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	g_autoptr(GPtrArray) rule_paths = name_list_create();
	struct loader loader = { library, folders, rule_paths, .file_count = 0 };

	library->sections = g_ptr_array_new();
	library->paths_by_identifier = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	library->messages = g_ptr_array_new_with_free_func(message_free);
	library->rules = NULL;
	library->has_user_folders = section_folders_are_named(options);
	definitions_init(&library->definitions);
	if (!load_folders(&loader, options->recursive_section_folders, SECTION_FOLDER_MAX_DEPTH,
			  error) ||
	    !load_folders(&loader, options->section_folders, 0, error) ||
	    !load_standard_folders(&loader, error))
		return false;
	g_ptr_array_sort(library->sections, compare_order);
	definitions_check_cycles(&library->definitions);
	library->rules = rulebook_read(rule_paths, library);
	g_ptr_array_add(library->messages, library->rules);
	return true;
}

void section_library_finish(struct section_library *library)
{
	definitions_finish(&library->definitions);
	g_ptr_array_unref(library->sections);
	g_hash_table_unref(library->paths_by_identifier);
	g_ptr_array_unref(library->messages);
}

bool section_folders_are_named(const struct options *options)
{
	return (options->section_folders && options->section_folders->len) ||
	       (options->recursive_section_folders && options->recursive_section_folders->len);
}

GPtrArray *section_library_names(const struct section_library *library)
{
	GPtrArray *names = name_list_create();

	definitions_add_names(&library->definitions, names);
	for (guint i = 0; i < library->sections->len; i++)
		section_add_names(library->sections->pdata[i], names);

	/* What has a colon stands for other names. */
	for (guint i = names->len; i-- > 0;)
		if (strchr(names->pdata[i], ':'))
			g_ptr_array_remove_index_fast(names, i);
	name_list_sort(names);
	return names;
}

Acu__Catalogue *section_library_ask(Acu__CatalogueQuery *query,
				    const struct section_library *library, const char *chip,
				    GError **error)
{
	query->protocol = PROTOCOL_VERSION;
	query->chip = (char *)chip;
	query->n_definitions = library->definitions.list->len;
	query->definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;

	auto_message Acu__SessionMessage *answer = connection_ask_once(
		CLIENT_MESSAGE(QUERY, query, query), ACU__SESSION_MESSAGE__KIND_CATALOGUE, error);
	return answer ? g_steal_pointer(&answer->catalogue) : NULL;
}
