#include "client/sections/rulebook.h"

#include <math.h>

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/rules/scope.h"
#include "client/rules/template.h"
#include "client/sections/section.h"
#include "client/sections/section_file.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/text/expression.h"

#define NOTICES_PER_FILE_MAX 8

#define COMPLAINT "Error in rules"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
/* Fields of one name mean the same in all messages of a rulebook. */
#define IS_ONE_OF(field, ...) g_strv_contains((const char *[]){ __VA_ARGS__, NULL }, (field)->name)

enum mention_kind {
	MENTION_OPERAND,
	MENTION_SECTION,
	/* Where a value is defined. */
	MENTION_VALUE,
};

struct mention {
	enum mention_kind kind;
	/* Interned. */
	const char *name;
	unsigned line;
};

struct rule_file {
	const char *path;
	Acu__Rulebook *content;
	/* Of struct mention. */
	GArray *mentions;
	unsigned line;
	/* Only while it is read: the line on which each block of these kinds starts. */
	GArray *value_lines;
	GArray *rule_lines;
};

static void add_mention(struct rule_file *file, enum mention_kind kind, const char *name)
{
	g_array_append_vals(file->mentions,
			    &(struct mention){ kind, g_intern_string(name), file->line }, 1);
}

/* A template_reader: NaN for a mistake. */
static double read_expression(void *file, const char *text, GError **error)
{
	g_autoptr(GError) why = NULL;
	struct expression *expression = expression_parse_with_comparisons(text, &why);

	if (!expression) {
		failure_set(error, "in the expression '%.60s': %s", text, why->message);
		return NAN;
	}
	for (size_t i = 0; i < expression_operand_count(expression); i++)
		add_mention(file, MENTION_OPERAND, expression_operand(expression, i));
	expression_destroy(expression);
	return 0;
}

static bool visit(void *context, const ProtobufCFieldDescriptor *field, const char *value,
		  unsigned line, GError **error)
{
	struct rule_file *file = context;

	file->line = line;
	if (IS_ONE_OF(field, "values"))
		g_array_append_val(file->value_lines, line);
	if (IS_ONE_OF(field, "rules"))
		g_array_append_val(file->rule_lines, line);
	if (IS_ONE_OF(field, "expression", "when", "weight"))
		return !isnan(read_expression(file, value, error));
	if (IS_ONE_OF(field, "title", "evidence", "next_step")) {
		g_autofree char *filled = template_fill(value, read_expression, file, error);

		return filled != NULL;
	}
	if (IS_ONE_OF(field, "section"))
		add_mention(file, MENTION_SECTION, value);
	if (IS_ONE_OF(field, "name"))
		add_mention(file, MENTION_VALUE, value);
	return !IS_ONE_OF(field, "name", "identifier") ||
	       (g_ascii_isalpha(*value) && !value[strspn(value, NAME_CHARACTERS)]) ||
	       fail(error, "a name starts with a letter, and holds only letters, digits and '_'");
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
	for (size_t i = 0; i < rule->n_cases; i++)
		if (!*rule->cases[i]->when || !*rule->cases[i]->next_step)
			return "each of this rule's Cases needs a When and a NextStep";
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

static bool is_complete(const struct rule_file *file)
{
	const Acu__Rulebook *content = file->content;
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < content->n_values; i++)
		if (tell(value_mistake(content->values[i], names), file->path, file->value_lines,
			 i))
			return false;
	for (size_t i = 0; i < content->n_rules; i++)
		if (tell(rule_mistake(content->rules[i]), file->path, file->rule_lines, i))
			return false;
	return true;
}

static void rule_file_finish(struct rule_file *file)
{
	message_free(file->content);
	g_array_unref(file->mentions);
}

/* False after a notice. The path is not copied. Call rule_file_finish() in any case. */
static bool rule_file_read(struct rule_file *file, const char *path)
{
	g_autoptr(GArray) value_lines = g_array_new(false, false, sizeof(unsigned));
	g_autoptr(GArray) rule_lines = g_array_new(false, false, sizeof(unsigned));

	*file = (struct rule_file){
		path, NULL,        g_array_new(false, false, sizeof(struct mention)),
		0,    value_lines, rule_lines
	};
	file->content =
		section_file_parse(path, &acu__rulebook__descriptor, COMPLAINT,
				   (struct text_format_hooks){ .visit = visit, .context = file });
	return file->content && is_complete(file);
}

/* Sets of names. */
struct known {
	GHashTable *values;
	/* The values that reach numbers and metrics within RULE_VALUES_MAX_DEPTH steps. */
	GHashTable *grounded;
	GHashTable *operands;
	GHashTable *sections;
};

static void add_collected(GHashTable *operands, const Acu__Section *section,
			  const struct definitions *definitions)
{
	g_autoptr(GPtrArray) names = name_list_create();

	section_add_names(section, names);
	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];

		if (g_str_has_prefix(name, BREAKDOWN_PREFIX))
			definitions_add_breakdown(definitions, name + strlen(BREAKDOWN_PREFIX),
						  names);
		else
			g_hash_table_add(operands, g_strdup(name));
	}
}

static bool reads_only_grounded(const Acu__RuleValue *value, const struct known *known)
{
	bool is_grounded = true;

	for (size_t i = 0; is_grounded && i < value->n_expression; i++) {
		struct expression *expression =
			expression_parse_with_comparisons(value->expression[i], NULL);

		for (size_t j = 0; j < expression_operand_count(expression); j++) {
			const char *name = expression_operand(expression, j);

			is_grounded &= !g_hash_table_contains(known->values, name) ||
				       g_hash_table_contains(known->grounded, name);
		}
		expression_destroy(expression);
	}
	return is_grounded;
}

static void find_grounded(struct known *known, const Acu__Rulebook *rules)
{
	for (int depth = 0; depth < RULE_VALUES_MAX_DEPTH; depth++) {
		g_autoptr(GPtrArray) level = g_ptr_array_new();

		for (size_t i = 0; i < rules->n_values; i++)
			if (!g_hash_table_contains(known->grounded, rules->values[i]->name) &&
			    reads_only_grounded(rules->values[i], known))
				g_ptr_array_add(level, rules->values[i]->name);
		for (guint i = 0; i < level->len; i++)
			g_hash_table_add(known->grounded, level->pdata[i]);
	}
}

/* For g_free(). */
static char *suggest(const char *name, GHashTable *candidates)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	g_autoptr(GList) names = g_hash_table_get_keys(candidates);

	for (const GList *link = names; link; link = link->next)
		g_ptr_array_add(sorted, link->data);
	name_list_sort(sorted);

	const char *nearest = name_list_nearest(sorted, name);
	return nearest ? g_strdup_printf(" The nearest is %s.", nearest) : g_strdup("");
}

/* Every launch has these, whatever the sections say. */
static bool is_always_there(const char *name)
{
	return scope_has_name(name) || g_str_has_prefix(name, "launch__") ||
	       g_str_has_prefix(name, ATTRIBUTE_PREFIX);
}

static bool tell_of_mistake(const char *path, const struct mention *mention,
			    const struct known *known)
{
	const char *name = mention->name;
	bool is_section = mention->kind == MENTION_SECTION;
	GHashTable *candidates = is_section ? known->sections : known->operands;

	if (mention->kind == MENTION_VALUE && !g_hash_table_contains(known->grounded, name)) {
		notice(NOTICE_WARNING,
		       "%s:%u: %s reads a circle of values, or a chain of more than %d.", path,
		       mention->line, name, RULE_VALUES_MAX_DEPTH);
		return true;
	}
	if (g_hash_table_contains(candidates, name) || (!is_section && is_always_there(name)))
		return false;

	g_autofree char *suggestion = suggest(name, candidates);
	notice(NOTICE_WARNING, "%s:%u: %s is %s.%s", path, mention->line, name,
	       is_section ? "no section" : "no value, and no section collects it", suggestion);
	return true;
}

static void check_file(const struct rule_file *file, const struct known *known)
{
	unsigned told = 0;

	for (guint i = 0; i < file->mentions->len && told < NOTICES_PER_FILE_MAX; i++)
		told += tell_of_mistake(file->path,
					&g_array_index(file->mentions, struct mention, i), known);
}

/* Gives notices with file and line. `files` holds each struct rule_file that `rules` came from. */
static void check_names(const GArray *files, const Acu__Rulebook *rules,
			const struct section_library *library)
{
	g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) grounded = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) operands =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct known known = { values, grounded, operands, library->paths_by_identifier };

	scope_add_source_names(operands);
	for (guint i = 0; i < library->sections->len; i++)
		add_collected(operands, library->sections->pdata[i], &library->definitions);
	for (size_t i = 0; i < rules->n_values; i++) {
		g_hash_table_add(values, rules->values[i]->name);
		g_hash_table_add(operands, g_strdup(rules->values[i]->name));
	}
	find_grounded(&known, rules);
	for (guint i = 0; i < files->len; i++)
		check_file(&g_array_index(files, struct rule_file, i), &known);
}

struct merger {
	GPtrArray *values;
	GPtrArray *rules;
	/* The file that has each value's name, and each rule's identifier. */
	GHashTable *value_owners;
	GHashTable *rule_owners;
	size_t size;
};

/* False if an earlier file has the name. */
static bool claim(GHashTable *owners, char *name, Acu__Rulebook *file)
{
	if (!g_hash_table_contains(owners, name))
		g_hash_table_insert(owners, name, file);
	return g_hash_table_lookup(owners, name) == file;
}

static bool merge(struct merger *merger, Acu__Rulebook *file, const char *path)
{
	size_t size = merger->size + acu__rulebook__get_packed_size(file);

	if (size > RULES_MAX_BYTES) {
		notice(NOTICE_WARNING,
		       "With %s the rules take more than %d bytes. The file is left out.", path,
		       RULES_MAX_BYTES);
		return false;
	}
	merger->size = size;
	for (size_t i = 0; i < file->n_values; i++)
		if (claim(merger->value_owners, file->values[i]->name, file))
			g_ptr_array_add(merger->values, file->values[i]);
	for (size_t i = 0; i < file->n_rules; i++)
		if (claim(merger->rule_owners, file->rules[i]->identifier, file))
			g_ptr_array_add(merger->rules, file->rules[i]);
	return true;
}

Acu__Rulebook *rulebook_read(const GPtrArray *paths, const struct section_library *library)
{
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct rule_file));
	g_autoptr(GPtrArray) values = g_ptr_array_new();
	g_autoptr(GPtrArray) rules = g_ptr_array_new();
	g_autoptr(GHashTable) value_owners = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) rule_owners = g_hash_table_new(g_str_hash, g_str_equal);
	struct merger merger = { values, rules, value_owners, rule_owners, .size = 0 };
	Acu__Rulebook merged = ACU__RULEBOOK__INIT;

	g_array_set_clear_func(files, (GDestroyNotify)rule_file_finish);
	for (guint i = 0; i < paths->len; i++) {
		struct rule_file file;

		if (rule_file_read(&file, paths->pdata[i]) &&
		    merge(&merger, file.content, file.path))
			g_array_append_val(files, file);
		else
			rule_file_finish(&file);
	}
	merged.n_values = values->len;
	merged.values = (Acu__RuleValue **)values->pdata;
	merged.n_rules = rules->len;
	merged.rules = (Acu__Rule **)rules->pdata;
	check_names(files, &merged, library);
	return message_copy(&merged.base);
}
