#include "client/sections/definitions.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "proto/message.h"
#include "proto/text/expression.h"

/* The worker refuses deeper definitions, and says so. */
#define SEARCH_MAX_DEPTH 64

void definitions_init(struct definitions *definitions)
{
	definitions->list = g_ptr_array_new();
	definitions->by_name = g_hash_table_new(g_str_hash, g_str_equal);
}

void definitions_finish(struct definitions *definitions)
{
	g_ptr_array_unref(definitions->list);
	g_hash_table_unref(definitions->by_name);
}

void definitions_add(struct definitions *definitions, const Acu__MetricDefinitions *file,
		     const char *path)
{
	for (size_t i = 0; file && i < file->n_metric_definitions; i++) {
		Acu__MetricDefinition *definition = file->metric_definitions[i];
		const Acu__MetricDefinition *earlier =
			g_hash_table_lookup(definitions->by_name, definition->name);

		if (!*definition->name) {
			notice(NOTICE_WARNING, "%s: a metric definition with no Name is left out.",
			       path);
		} else if (!earlier) {
			g_hash_table_insert(definitions->by_name, definition->name, definition);
			g_ptr_array_add(definitions->list, definition);
		} else if (!message_equal(&earlier->base, &definition->base)) {
			notice(NOTICE_WARNING,
			       "%s: duplicate definition of %s; the one read before it is used.",
			       path, definition->name);
		}
	}
}

struct cycle_search {
	const struct definitions *definitions;
	GHashTable *visited;
	GPtrArray *path;
};

static void report_cycle(const struct cycle_search *search, guint start)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = start; i < search->path->len; i++)
		g_string_append_printf(text, "%s -> ", (char *)search->path->pdata[i]);
	notice(NOTICE_WARNING, "These definitions form a cycle, and give no values: %s%s.",
	       text->str, (char *)search->path->pdata[start]);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by SEARCH_MAX_DEPTH */
static void visit(struct cycle_search *search, const Acu__MetricDefinition *definition)
{
	guint start;

	if (g_ptr_array_find(search->path, definition->name, &start))
		report_cycle(search, start);
	if (search->path->len == SEARCH_MAX_DEPTH ||
	    !g_hash_table_add(search->visited, definition->name))
		return;

	g_ptr_array_add(search->path, definition->name);
	for (size_t i = 0; i < definition->n_expression; i++) {
		struct expression *expression = expression_parse(definition->expression[i], NULL);

		for (size_t j = 0; expression && j < expression_operand_count(expression); j++) {
			const Acu__MetricDefinition *operand = g_hash_table_lookup(
				search->definitions->by_name, expression_operand(expression, j));

			/* A name in its own expression is the native one, which a derived metric
			 * lacks. */
			if (operand &&
			    (operand != definition || g_str_has_prefix(operand->name, "derived__")))
				visit(search, operand);
		}
		expression_destroy(expression);
	}
	g_ptr_array_remove_index(search->path, search->path->len - 1);
}

void definitions_check_cycles(const struct definitions *definitions)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	struct cycle_search search = { definitions, visited, path };

	for (guint i = 0; i < definitions->list->len; i++)
		visit(&search, definitions->list->pdata[i]);
}

static void add_joined(GPtrArray *names, const char *stem, const char *suffix)
{
	g_autofree char *name = g_strconcat(stem, suffix, NULL);

	name_list_add(names, name);
}

void definitions_add_names(const struct definitions *definitions, GPtrArray *names)
{
	for (guint i = 0; i < definitions->list->len; i++) {
		const Acu__MetricDefinition *definition = definitions->list->pdata[i];

		if (definition->unlisted)
			continue;
		if (!definition->n_suffix)
			name_list_add(names, definition->name);
		for (size_t j = 0; j < definition->n_suffix; j++)
			add_joined(names, definition->name, definition->suffix[j]);
	}
}

/* The first that a replay can use: those for live counters only approximate it. */
static const char *usual_expression(const Acu__MetricDefinition *definition)
{
	for (size_t i = 0; definition && i < definition->n_expression; i++)
		if (!strstr(definition->expression[i], "live__"))
			return definition->expression[i];
	return "";
}

static char *renamed_by_definition(const struct definitions *definitions, const char *name)
{
	const char *suffix =
		g_hash_table_contains(definitions->by_name, name) ? "" : strchrnul(name, '.');
	g_autofree char *stem = g_strndup(name, strlen(name) - strlen(suffix));
	const char *first = usual_expression(g_hash_table_lookup(definitions->by_name, stem));

	if (!g_ascii_isalpha(*first) || first[strspn(first, METRIC_NAME_CHARACTERS)] ||
	    g_str_equal(first, stem))
		return NULL;
	return g_strconcat(first, suffix, NULL);
}

char *definitions_origin_of(const struct definitions *definitions, const char *name)
{
	char *origin = g_strdup(name), *next;

	for (int depth = 0;
	     depth < SEARCH_MAX_DEPTH && (next = renamed_by_definition(definitions, origin));
	     depth++) {
		g_free(origin);
		origin = next;
	}
	return origin;
}

bool definitions_add_breakdown(const struct definitions *definitions, const char *name,
			       GPtrArray *names)
{
	const char *suffix = strchrnul(name, '.');
	g_autofree char *stem = g_strndup(name, suffix - name);

	for (guint i = 0; i < definitions->list->len; i++) {
		const Acu__MetricDefinition *definition = definitions->list->pdata[i];

		if (!definition->n_breakdown || !(g_str_equal(definition->name, stem) ||
						  g_str_equal(usual_expression(definition), stem)))
			continue;
		if (!*suffix && definition->n_suffix)
			suffix = definition->suffix[0];
		for (size_t j = 0; j < definition->n_breakdown; j++) {
			const char *part = definition->breakdown[j];
			g_autofree char *native = definitions_origin_of(definitions, part);

			add_joined(names, g_str_equal(definition->name, stem) ? part : native,
				   suffix);
		}
		return true;
	}
	return false;
}
