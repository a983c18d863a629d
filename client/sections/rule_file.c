#include "client/sections/rule_file.h"

#include <math.h>

#include "client/base/notice.h"
#include "client/rules/template.h"
#include "client/sections/section_file.h"
#include "proto/message.h"
#include "proto/support/failure.h"
#include "proto/text/expression.h"

#define COMPLAINT "Error in rules"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

struct reader {
	/* Of struct mention. NULL while a string is only checked. */
	GArray *mentions;
	unsigned line;
	/* The line on which each block of these kinds starts. */
	GArray *value_lines;
	GArray *rule_lines;
};

/* No two messages of a rulebook share a field name. */
static bool is_one_of(const ProtobufCFieldDescriptor *field, const char *const *names)
{
	return g_strv_contains(names, field->name);
}
#define IS_ONE_OF(field, ...) is_one_of(field, (const char *[]){ __VA_ARGS__, NULL })

static void add_mention(struct reader *reader, enum mention_kind kind, const char *name)
{
	if (reader->mentions)
		g_array_append_vals(reader->mentions,
				    &(struct mention){ kind, g_strdup(name), reader->line }, 1);
}

/* A template_reader: NaN for a mistake. */
static double read_expression(void *reader, const char *text, GError **error)
{
	g_autoptr(GError) why = NULL;
	struct expression *expression = expression_parse_with_comparisons(text, &why);

	if (!expression) {
		failure_set(error, "in the expression '%.60s': %s", text, why->message);
		return NAN;
	}
	for (size_t i = 0; i < expression_operand_count(expression); i++)
		add_mention(reader, MENTION_OPERAND, expression_operand(expression, i));
	expression_destroy(expression);
	return 0;
}

static bool read_string(struct reader *reader, const ProtobufCFieldDescriptor *field,
			const char *value, GError **error)
{
	if (IS_ONE_OF(field, "expression", "when", "weight"))
		return !isnan(read_expression(reader, value, error));
	if (IS_ONE_OF(field, "title", "evidence", "next_step")) {
		g_autofree char *filled = template_fill(value, read_expression, reader, error);

		return filled != NULL;
	}
	if (IS_ONE_OF(field, "section"))
		add_mention(reader, MENTION_SECTION, value);
	if (IS_ONE_OF(field, "name"))
		add_mention(reader, MENTION_VALUE, value);
	return !IS_ONE_OF(field, "name", "identifier") ||
	       (g_ascii_isalpha(*value) && !value[strspn(value, NAME_CHARACTERS)]) ||
	       fail(error, "a name starts with a letter, and holds only letters, digits and '_'");
}

static gboolean check_string(const ProtobufCFieldDescriptor *field, const char *value,
			     GError **error)
{
	return read_string(&(struct reader){ 0 }, field, value, error);
}

static void visit(void *context, const ProtobufCFieldDescriptor *field, const char *value,
		  unsigned line)
{
	struct reader *reader = context;

	reader->line = line;
	if (value)
		read_string(reader, field, value, NULL);
	else if (IS_ONE_OF(field, "values"))
		g_array_append_val(reader->value_lines, line);
	else if (IS_ONE_OF(field, "rules"))
		g_array_append_val(reader->rule_lines, line);
}

static const char *value_mistake(const Acu__RuleValue *value, GHashTable *earlier)
{
	if (!*value->name)
		return "this value has no Name";
	if (!value->n_expression)
		return "this value has no Expression";
	return g_hash_table_add(earlier, value->name) ? NULL : "the file has this value already";
}

static const char *rule_mistake(const Acu__Rule *rule)
{
	if (!*rule->identifier)
		return "this rule has no Identifier";
	if (!rule->n_when)
		return "this rule has no When";
	if (!*rule->title)
		return "this rule has no Title";
	if (rule->place && (!*rule->place->weight || !*rule->place->label))
		return "this rule's Place needs a Weight and a Label";
	return NULL;
}

static bool tell(const char *mistake, const char *path, const GArray *lines, size_t index)
{
	if (mistake)
		notice(NOTICE_WARNING, COMPLAINT ": %s:%u: %s. The file is left out.", path,
		       g_array_index(lines, unsigned, index), mistake);
	return mistake != NULL;
}

static bool is_complete(const struct rule_file *file, const struct reader *reader)
{
	const Acu__Rulebook *content = file->content;
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < content->n_values; i++)
		if (tell(value_mistake(content->values[i], names), file->path, reader->value_lines,
			 i))
			return false;
	for (size_t i = 0; i < content->n_rules; i++)
		if (tell(rule_mistake(content->rules[i]), file->path, reader->rule_lines, i))
			return false;
	return true;
}

static void mention_clear(void *mention)
{
	g_free(((struct mention *)mention)->name);
}

struct rule_file *rule_file_read(const char *path)
{
	struct rule_file *file = g_new(struct rule_file, 1);
	g_autoptr(GArray) value_lines = g_array_new(false, false, sizeof(unsigned));
	g_autoptr(GArray) rule_lines = g_array_new(false, false, sizeof(unsigned));
	struct reader reader = { g_array_new(false, false, sizeof(struct mention)), 0, value_lines,
				 rule_lines };

	g_array_set_clear_func(reader.mentions, mention_clear);
	file->path = path;
	file->mentions = reader.mentions;
	file->content = section_file_parse(
		path, &acu__rulebook__descriptor, COMPLAINT,
		(struct text_format_hooks){ NULL, check_string, visit, &reader });
	if (file->content && is_complete(file, &reader))
		return file;
	rule_file_destroy(file);
	return NULL;
}

void rule_file_destroy(struct rule_file *file)
{
	if (!file)
		return;
	message_free(file->content);
	g_array_unref(file->mentions);
	g_free(file);
}
