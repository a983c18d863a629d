#include "client/sections/library.h"

#include "client/notice.h"
#include "proto/message.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/text_file.h"
#include "proto/text_format.h"

static void section_file_destroy(void *data)
{
	struct section_file *file = data;

	g_free(file->path);
	message_free(file->section);
	g_free(file);
}

static void *parse_file(const char *path, const ProtobufCMessageDescriptor *type)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	g_autofree char *text = text_file_read(path, &error);
	void *message = text ? text_format_parse(type, text, unknown, &error) : NULL;

	if (!message)
		notice(NOTICE_WARNING, "%s:%s%s. The file is left out.", path, text ? "" : " ",
		       error->message);
	return message;
}

static void load_file(struct section_library *library, const char *path)
{
	if (g_str_has_suffix(path, ".metrics")) {
		Acu__MetricDefinitions *file =
			parse_file(path, &acu__metric_definitions__descriptor);

		g_ptr_array_add(library->definition_files, file);
		for (size_t i = 0; file && i < file->n_metric_definitions; i++)
			g_ptr_array_add(library->definitions, file->metric_definitions[i]);
	} else if (g_str_has_suffix(path, ".section")) {
		struct section_file file = { .section =
						     parse_file(path, &acu__section__descriptor) };

		if (file.section) {
			file.path = g_strdup(path);
			g_ptr_array_add(library->sections, g_memdup2(&file, sizeof(file)));
		}
	}
}

static int compare_order(const void *left, const void *right)
{
	const Acu__Section *a = (*(struct section_file *const *)left)->section;
	const Acu__Section *b = (*(struct section_file *const *)right)->section;

	if (a->order != b->order)
		return a->order < b->order ? -1 : 1;
	return strcmp(a->identifier, b->identifier);
}

bool section_library_load(struct section_library *library, GError **error)
{
	*library = (struct section_library){
		.sections = g_ptr_array_new_with_free_func(section_file_destroy),
		.definitions = g_ptr_array_new(),
		.definition_files = g_ptr_array_new_with_free_func(message_free),
	};

	g_autofree char *folder = layout_find(LAYOUT_SECTIONS, error);
	g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, error) : NULL;
	if (!listing)
		return false;
	for (const char *name; (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		load_file(library, path);
	}
	g_ptr_array_sort(library->sections, compare_order);
	return true;
}

void section_library_finish(struct section_library *library)
{
	g_ptr_array_unref(library->sections);
	g_ptr_array_unref(library->definitions);
	g_ptr_array_unref(library->definition_files);
}
