#include "client/sections/rule_names.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/rules/scope.h"
#include "client/rules/source_operands.h"
#include "client/sections/section.h"
#include "proto/protocol.h"
#include "proto/text/expression.h"
#include "proto/text/nearest.h"

#define NOTICES_PER_FILE_MAX 8
#define BREAKDOWN_PREFIX "breakdown:"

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
	struct nearest nearest;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, candidates);
	for (void *candidate; g_hash_table_iter_next(&iterator, &candidate, NULL);)
		g_ptr_array_add(sorted, candidate);
	name_list_sort(sorted);
	nearest_init(&nearest, name);
	for (guint i = 0; i < sorted->len; i++)
		nearest_offer(&nearest, sorted->pdata[i]);
	return nearest.best ? g_strdup_printf(" The nearest is %s.", nearest.best) : g_strdup("");
}

/* Every launch has these, whatever the sections say. */
static bool is_always_there(const char *name)
{
	return source_operand_is_known(name) || g_str_has_prefix(name, "launch__") ||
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

void rule_names_check(const GPtrArray *files, const Acu__Rulebook *rules,
		      const struct section_library *library)
{
	g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) grounded = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) operands =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct known known = { values, grounded, operands, library->paths_by_identifier };

	source_operand_add_stems(operands);
	for (guint i = 0; i < library->sections->len; i++)
		add_collected(operands, library->sections->pdata[i], &library->definitions);
	for (size_t i = 0; i < rules->n_values; i++) {
		g_hash_table_add(values, rules->values[i]->name);
		g_hash_table_add(operands, g_strdup(rules->values[i]->name));
	}
	find_grounded(&known, rules);
	for (guint i = 0; i < files->len; i++)
		check_file(files->pdata[i], &known);
}
