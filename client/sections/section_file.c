#include "client/sections/section_file.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/code/code_ranking.h"
#include "client/sections/roofline.h"
#include "client/sections/section.h"
#include "config.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/text/expression.h"
#include "proto/text/text_file.h"

/* Scripts look for these words. */
#define PARSE_ERROR "Error parsing text-format HG.Profiler.ProfilerSection"

static bool check_string(void *unused, const ProtobufCFieldDescriptor *field, const char *value,
			 unsigned line, GError **error)
{
	const ProtobufCMessageDescriptor *definition = &acu__metric_definition__descriptor;
	g_autoptr(GError) why = NULL;

	(void)unused, (void)line;
	if (field ==
	    protobuf_c_message_descriptor_get_field_by_name(&acu__code_table__descriptor, "kind"))
		return code_ranking_check_kind(value, error);
	if (field == protobuf_c_message_descriptor_get_field_by_name(definition, "name"))
		return !value[strspn(value, METRIC_NAME_CHARACTERS)] ||
		       fail(error, "a metric's name may hold only letters, digits, '_' and '.'");
	if (field != protobuf_c_message_descriptor_get_field_by_name(definition, "expression"))
		return true;
	expression_destroy(expression_parse(value, &why));
	return !why || fail(error, "in this expression, at %s", why->message);
}

/* Every command reads these, and recognising their encoding would take most of its start. */
static bool is_shipped(const char *path)
{
	g_autofree char *own = layout_find(LAYOUT_SECTIONS, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *word = g_strconcat(" ", name, " ", NULL);

	return !g_strcmp0(folder, own) && strstr(" " SHIPPED_SECTION_FILES " ", word);
}

void *section_file_parse(const char *path, const ProtobufCMessageDescriptor *type,
			 const char *complaint, struct text_format_hooks hooks)
{
	g_autoptr(GPtrArray) unknown = name_list_create();
	g_autoptr(GError) error = NULL;
	g_autofree char *text = text_file_read(path, is_shipped(path) ? "UTF-8" : NULL, &error);

	hooks.unknown_fields = unknown;

	void *message = text ? text_format_parse(type, text, &hooks, &error) : NULL;
	g_autofree char *skipped = name_list_join(unknown, ", ");

	if (!message)
		notice(NOTICE_WARNING, "%s: %s:%s%s. The file is left out.", complaint, path,
		       text ? "" : " ", error->message);
	else if (*skipped)
		notice(NOTICE_WARNING, "%s: unknown fields are skipped: %s.", path, skipped);
	return message;
}

void *section_file_read(const char *path, const ProtobufCMessageDescriptor *type)
{
	g_autoptr(GPtrArray) names = name_list_create();
	void *message = section_file_parse(
		path, type, PARSE_ERROR,
		(struct text_format_hooks){ .visit = check_string, .skipped_names = names });

	if (!message || type != &acu__section__descriptor)
		return message;
	/* acu cannot show the items that it does not know, but it can collect what they name. */
	for (guint i = 0; i < names->len; i++)
		if (strstr(names->pdata[i], "__"))
			section_add_hidden_row(message, names->pdata[i]);
	roofline_define_metrics(message);
	return message;
}
