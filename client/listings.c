#include "client/listings.h"

#include "client/name_list.h"
#include "client/sections/section.h"
#include "client/session/catalogue.h"
#include "client/table.h"
#include "proto/message.h"
#include "proto/support/printable.h"

#define INDENT " "
#define SECTIONS_WIDTH 60

struct listing {
	GString *text;
	const struct choice *choice;
	const struct metric_scope *scope;
	/* The chosen ones, as their files have them. */
	GPtrArray *sections;
	GError **error;
	bool is_sampled;
};

bool listings_are_wanted(const struct options *options)
{
	return options->list_sets || options->list_sections || options->list_metrics ||
	       options->query_metrics;
}

static void add_number(struct table *table, unsigned number)
{
	char text[sizeof("4294967295")];

	g_snprintf(text, sizeof(text), "%u", number);
	table_add(table, text);
}

/* For message_free(), or NULL. */
static Acu__MetricList *metrics_of_set(const struct listing *listing, const char *set)
{
	g_autoptr(GPtrArray) nothing = name_list_create();
	const struct choice choice = { set, nothing, nothing, true };
	Acu__MetricList list = ACU__METRIC_LIST__INIT;
	Acu__MetricList *copy = NULL;
	struct selection selection;

	if (selection_make(&selection, &choice, listing->scope, listing->error)) {
		list.n_names = selection.all.names->len;
		list.names = (char **)selection.all.names->pdata;
		copy = message_copy(&list.base);
	}
	selection_finish(&selection);
	return copy;
}

/* Their identifiers with commas between, in lines that fit a terminal. */
static GStrv sections_of_set(const struct listing *listing, const char *set)
{
	const GPtrArray *sections = listing->scope->library->sections;
	g_autoptr(GString) text = g_string_new(NULL);
	size_t line_start = 0;

	for (guint i = 0; i < sections->len; i++) {
		const Acu__Section *section = sections->pdata[i];

		if (!section_is_in_set(section, set))
			continue;
		g_string_append(text, text->len ? "," : "");
		if (text->len &&
		    text->len - line_start + strlen(section->identifier) > SECTIONS_WIDTH)
			line_start = g_string_append_c(text, '\n')->len;
		g_string_append(text, section->identifier);
	}
	return g_strsplit(text->str, "\n", -1);
}

static void append_sets(const struct listing *listing, const GPtrArray *sets,
			const GPtrArray *lists, const Acu__Catalogue *catalogue)
{
	g_autofree char *passes = g_strdup_printf("Passes (%s)", catalogue->chip);
	struct table table;

	table_init(&table,
		   (const char *[]){ "Identifier", "Sections", "Enabled", "Estimated Metrics",
				     passes, NULL },
		   TABLE_MAX_COLUMNS);
	for (guint i = 0; i < sets->len && i < catalogue->n_passes; i++) {
		g_auto(GStrv) lines = sections_of_set(listing, sets->pdata[i]);

		table_add(&table, sets->pdata[i]);
		table_add(&table, lines[0] ? lines[0] : "");
		table_add(&table, g_strcmp0(sets->pdata[i], listing->choice->set) ? "no" : "yes");
		add_number(&table, ((Acu__MetricList *)lists->pdata[i])->n_names);
		if (catalogue->passes[i])
			add_number(&table, catalogue->passes[i]);
		else
			table_add(&table, "cannot be scheduled");
		for (size_t line = 1; lines[0] && lines[line]; line++)
			for (size_t column = 0; column < table.column_count; column++)
				table_add(&table, column == 1 ? lines[line] : "");
	}
	table_finish(&table, listing->text, INDENT);
}

static bool list_sets(const struct listing *listing)
{
	g_autoptr(GPtrArray) sets = choice_list_sets(listing->scope->library->sections);
	g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(message_free);
	Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;

	for (guint i = 0; i < sets->len; i++) {
		g_ptr_array_add(lists, metrics_of_set(listing, sets->pdata[i]));
		if (!lists->pdata[i])
			return false;
	}
	query.n_lists = lists->len;
	query.lists = (Acu__MetricList **)lists->pdata;

	query.is_sampled = listing->is_sampled;

	Acu__Catalogue *catalogue = catalogue_ask(&query, listing->scope->library,
						  listing->scope->chip, listing->error);
	if (!catalogue)
		return false;
	append_sets(listing, sets, lists, catalogue);
	message_free(catalogue);
	return true;
}

static void list_sections(const struct listing *listing)
{
	const struct section_library *library = listing->scope->library;
	struct table table;

	table_init(&table,
		   (const char *[]){ "Identifier", "Display Name", "Enabled", "FileName", NULL },
		   TABLE_MAX_COLUMNS);
	for (guint i = 0; i < library->sections->len; i++) {
		const Acu__Section *section = library->sections->pdata[i];

		table_add(&table, section->identifier);
		table_add(&table, section_title(section));
		table_add(&table,
			  g_ptr_array_find(listing->sections, section, NULL) ? "yes" : "no");
		table_add(&table,
			  g_hash_table_lookup(library->paths_by_identifier, section->identifier));
	}
	table_finish(&table, listing->text, INDENT);
}

static bool list_metrics(const struct listing *listing)
{
	struct metric_list list;

	metric_list_init(&list);

	bool listed = metric_list_add_all(&list, listing->choice->metric_items, listing->scope,
					  listing->error);
	for (guint i = 0; i < listing->sections->len; i++) {
		const Acu__Section *section = listing->sections->pdata[i];
		g_autofree char *group =
			*section->group ? g_strconcat("group:", section->group, NULL) : NULL;

		section_add_names(section, list.names);
		name_list_add(list.names, group ? group : "");
	}
	name_list_sort(list.names);
	for (guint i = 0; i < list.names->len; i++) {
		printable_append(listing->text, list.names->pdata[i]);
		g_string_append_c(listing->text, '\n');
	}
	metric_list_finish(&list);
	return listed;
}

static void add_description(struct table *table, const Acu__Column *column)
{
	g_autoptr(GString) description = g_string_new(column->description);
	const char *remark = *column->unavailable ? column->unavailable : column->approximate;
	bool is_native = !*column->formula || g_str_equal(column->formula, column->name);

	if (*remark)
		g_string_append_printf(description, "%s(%s)", description->len ? " " : "", remark);
	table_add(table, column->name);
	table_add(table, *column->unavailable ? "-" : column->type);
	table_add(table, *column->unit ? column->unit : *column->unavailable ? "-" : "unitless");
	table_add(table, *column->unavailable   ? "unavailable"
			 : *column->approximate ? "approximate"
			 : is_native            ? "native"
						: "exact");
	table_add(table, is_native ? "-" : column->formula);
	table_add(table, description->str);
}

static void append_catalogue(GString *text, const Acu__Catalogue *catalogue)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	struct table table;

	g_string_append_printf(text, INDENT "Chip: %s\n", catalogue->chip);
	table_init(&table,
		   (const char *[]){ "Metric Name", "Type", "Unit", "Match", "Native Expression",
				     "Metric Description", NULL },
		   TABLE_MAX_COLUMNS);
	for (size_t i = 0; i < catalogue->n_columns; i++)
		if (g_hash_table_add(seen, catalogue->columns[i]->name))
			add_description(&table, catalogue->columns[i]);
	table_finish(&table, text, INDENT);
}

static bool query_metrics(const struct listing *listing)
{
	const struct metric_scope *scope = listing->scope;
	g_autoptr(GPtrArray) everything = section_library_names(scope->library);
	Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;
	Acu__Catalogue *catalogue = NULL;
	struct selection selection;

	if (selection_make(&selection, listing->choice, scope, listing->error)) {
		const GPtrArray *names =
			listing->choice->is_explicit ? selection.all.names : everything;

		query.n_names = names->len;
		query.names = (char **)names->pdata;
		query.with_native = !listing->choice->is_explicit;
		query.is_sampled = listing->is_sampled;
		catalogue = catalogue_ask(&query, scope->library, scope->chip, listing->error);
	}
	selection_finish(&selection);
	if (!catalogue)
		return false;
	append_catalogue(listing->text, catalogue);
	message_free(catalogue);
	return true;
}

bool listings_append(GString *text, const struct options *options, const struct choice *choice,
		     const struct metric_scope *scope, GError **error)
{
	g_autoptr(GPtrArray) sections =
		choice_pick_sections(choice, scope->library->sections, error);
	const struct listing listing = {
		text,  choice,
		scope, sections,
		error, options->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE
	};

	if (!sections || (options->list_sets && !list_sets(&listing)))
		return false;
	if (options->list_sections)
		list_sections(&listing);
	return (!options->list_metrics || list_metrics(&listing)) &&
	       (!options->query_metrics || query_metrics(&listing));
}
