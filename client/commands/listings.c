/* --list-sets, --list-sections, --list-metrics and --query-metrics. */
#include "client/commands/commands.h"

#include <unistd.h>

#include "client/base/exit_status.h"
#include "client/base/name_list.h"
#include "client/format/table.h"
#include "client/sections/library.h"
#include "client/sections/section.h"
#include "client/sections/selection.h"
#include "proto/message.h"

#define JSON_VERSION 1
#define MARGIN " "
#define SECTIONS_WIDTH 60

struct listing {
	enum output_format format;
	struct json_writer *out;
	const struct choice *choice;
	const struct metric_scope *scope;
	/* The chosen ones, as their files have them. */
	GPtrArray *sections;
	GError **error;
	const struct options *options;
};

/* In JSON each listing is a member of one object. In CSV an empty line parts two of them. */
static void begin_table(struct table *table, const char *key)
{
	if (table->format == OUTPUT_JSON)
		json_open(table->json, key, "[");
	else if (table->format == OUTPUT_CSV && table->text->len)
		g_string_append_c(table->text, '\n');
	table_begin(table);
}

static void end_table(struct table *table)
{
	table_end(table, MARGIN);
	if (table->format == OUTPUT_JSON)
		json_close(table->json, "]");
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

static GPtrArray *sections_of_set(const struct listing *listing, const char *set)
{
	const GPtrArray *sections = listing->scope->library->sections;
	GPtrArray *identifiers = g_ptr_array_new();

	for (guint i = 0; i < sections->len; i++)
		if (section_is_in_set(sections->pdata[i], set))
			g_ptr_array_add(identifiers,
					((Acu__Section *)sections->pdata[i])->identifier);
	return identifiers;
}

/* The names with commas between them, in lines that fit a terminal. */
static GStrv wrap(const GPtrArray *names)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t line_start = 0;

	for (guint i = 0; i < names->len; i++) {
		g_string_append(text, i ? "," : "");
		if (i && text->len - line_start + strlen(names->pdata[i]) > SECTIONS_WIDTH)
			line_start = g_string_append_c(text, '\n')->len;
		g_string_append(text, names->pdata[i]);
	}
	return g_strsplit(text->str, "\n", -1);
}

static void append_sets(const struct listing *listing, const GPtrArray *sets,
			const GPtrArray *lists, const Acu__Catalogue *catalogue)
{
	g_autofree char *passes_heading = g_strdup_printf("Passes (%s)", catalogue->chip);
	const struct column columns[] = {
		{ "Identifier", "identifier", .text_heading = "Identifier" },
		{ .text_heading = "Sections" },
		{ "Sections", .json_key = "sections" },
		{ "Enabled", "enabled", .text_heading = "Enabled" },
		{ "Estimated Metrics", "estimated_metrics", .text_heading = "Estimated Metrics" },
		{ "Passes", "passes", .text_heading = passes_heading },
		{ "Chip", .json_key = "chip" },
	};
	struct table table = TABLE(listing->format, listing->out, columns);
	bool is_text = listing->format == OUTPUT_TEXT;

	begin_table(&table, "sets");
	for (guint i = 0; i < sets->len && i < catalogue->n_passes; i++) {
		g_autoptr(GPtrArray) sections = sections_of_set(listing, sets->pdata[i]);
		g_auto(GStrv) lines = wrap(sections);
		const struct cell cells[COUNT_OF(columns)] = {
			TEXT_CELL(sets->pdata[i]),
			TEXT_IF(lines[0], lines[0]),
			{ CELL_LIST, .list = sections },
			FLAG_CELL(!g_strcmp0(sets->pdata[i], listing->choice->set)),
			COUNT_CELL(((Acu__MetricList *)lists->pdata[i])->n_names),
			catalogue->passes[i] ? COUNT_CELL(catalogue->passes[i])
					     : TEXT_CELL(is_text ? "cannot be scheduled" : NULL),
			TEXT_CELL(catalogue->chip),
		};

		table_add(&table, cells);
		for (size_t line = 1; is_text && lines[0] && lines[line]; line++)
			table_add(&table,
				  (struct cell[COUNT_OF(columns)]){ [1] = TEXT_CELL(lines[line]) });
	}
	end_table(&table);
}

static Acu__Catalogue *ask(const struct listing *listing, Acu__CatalogueQuery *query)
{
	query->is_device_wide =
		listing->options->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE;
	return section_library_ask(query, listing->scope->library, listing->scope->chip,
				   listing->error);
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

	auto_message Acu__Catalogue *catalogue = ask(listing, &query);
	if (catalogue)
		append_sets(listing, sets, lists, catalogue);
	return catalogue != NULL;
}

static void list_sections(const struct listing *listing)
{
	static const struct column columns[] = {
		{ "Identifier", "identifier", .text_heading = "Identifier" },
		{ "Display Name", "display_name", .text_heading = "Display Name" },
		{ "Enabled", "enabled", .text_heading = "Enabled" },
		{ "FileName", "file", .text_heading = "FileName" },
	};
	const struct section_library *library = listing->scope->library;
	struct table table = TABLE(listing->format, listing->out, columns);

	begin_table(&table, "sections");
	for (guint i = 0; i < library->sections->len; i++) {
		const Acu__Section *section = library->sections->pdata[i];
		const struct cell cells[COUNT_OF(columns)] = {
			TEXT_CELL(section->identifier),
			TEXT_CELL(section_title(section)),
			FLAG_CELL(g_ptr_array_find(listing->sections, section, NULL)),
			TEXT_CELL(g_hash_table_lookup(library->paths_by_identifier,
						      section->identifier)),
		};

		table_add(&table, cells);
	}
	end_table(&table);
}

/* The text is the bare names, for a shell to read. */
static void append_names(const struct listing *listing, const GPtrArray *names)
{
	static const struct column columns[] = { { "Metric Name", "name", .text_heading = "" } };
	struct table table = TABLE(listing->format, listing->out, columns);

	if (listing->format != OUTPUT_TEXT)
		begin_table(&table, "metrics");
	for (guint i = 0; i < names->len; i++)
		table_add(&table, (struct cell[]){ TEXT_CELL(names->pdata[i]) });
	end_table(&table);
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
	append_names(listing, list.names);
	metric_list_finish(&list);
	return listed;
}

static const struct column catalogue_columns[] = {
	{ "Metric Name", "name", .text_heading = "Metric Name" },
	{ "Type", "type", .text_heading = "Type" },
	{ "Unit", "unit", .text_heading = "Unit" },
	{ "Match", "match", .text_heading = "Match" },
	{ "Native Expression", "expression", .text_heading = "Native Expression" },
	{ .text_heading = "Metric Description" },
	{ "Metric Description", .json_key = "description" },
	{ "Remark", .json_key = "remark" },
	{ "Chip", .json_key = "chip" },
};

static void add_description(struct table *table, const Acu__Column *column, const char *chip)
{
	g_autoptr(GString) description = g_string_new(column->description);
	const char *remark = *column->unavailable ? column->unavailable : column->approximate;
	bool is_native = !*column->formula || g_str_equal(column->formula, column->name);
	const char *no_unit = table->format == OUTPUT_TEXT ? "unitless" : "";

	if (*remark)
		g_string_append_printf(description, "%s(%s)", description->len ? " " : "", remark);

	const struct cell cells[COUNT_OF(catalogue_columns)] = {
		TEXT_CELL(column->name),
		TEXT_CELL(*column->unavailable ? NULL : column->type),
		TEXT_CELL(*column->unit          ? column->unit
			  : *column->unavailable ? NULL
						 : no_unit),
		TEXT_CELL(*column->unavailable   ? "unavailable"
			  : *column->approximate ? "approximate"
			  : is_native            ? "native"
						 : "exact"),
		TEXT_CELL(is_native ? NULL : column->formula),
		TEXT_CELL(description->str),
		TEXT_CELL(column->description),
		TEXT_CELL(*remark ? remark : NULL),
		TEXT_CELL(chip),
	};
	table_add(table, cells);
}

static void append_catalogue(const struct listing *listing, const Acu__Catalogue *catalogue)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	struct table table = TABLE(listing->format, listing->out, catalogue_columns);

	if (listing->format == OUTPUT_TEXT)
		g_string_append_printf(listing->out->text, MARGIN "Chip: %s\n", catalogue->chip);
	begin_table(&table, "catalogue");
	for (size_t i = 0; i < catalogue->n_columns; i++)
		if (g_hash_table_add(seen, catalogue->columns[i]->name))
			add_description(&table, catalogue->columns[i], catalogue->chip);
	end_table(&table);
}

static bool query_metrics(const struct listing *listing)
{
	const struct metric_scope *scope =
		&(struct metric_scope){ listing->scope->library, .chip = listing->scope->chip,
					.keeps_stems = true };
	g_autoptr(GPtrArray) everything = section_library_names(scope->library);
	Acu__CatalogueQuery query = ACU__CATALOGUE_QUERY__INIT;
	auto_message Acu__Catalogue *catalogue = NULL;
	struct selection selection;

	if (selection_make(&selection, listing->choice, scope, listing->error)) {
		const GPtrArray *names =
			listing->choice->is_explicit ? selection.all.names : everything;

		query.n_names = names->len;
		query.names = (char **)names->pdata;
		query.with_native = !listing->choice->is_explicit;
		catalogue = ask(listing, &query);
	}
	selection_finish(&selection);
	if (catalogue)
		append_catalogue(listing, catalogue);
	return catalogue != NULL;
}

int listings_run(struct command *command, GError **error)
{
	const struct options *options = command->options;
	g_autoptr(GPtrArray) sections =
		choice_pick_sections(&command->choice, command->scope.library->sections, error);
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer out = { text, .is_first = true };
	const struct listing listing = { output_format_of(options),
					 &out,
					 &command->choice,
					 &command->scope,
					 sections,
					 error,
					 options };

	if (options->json)
		out = json_begin_document(text, JSON_VERSION);
	if (!sections || (options->list_sets && !list_sets(&listing)))
		return EXIT_USAGE;
	if (options->list_sections)
		list_sections(&listing);
	if ((options->list_metrics && !list_metrics(&listing)) ||
	    (options->query_metrics && !query_metrics(&listing)))
		return EXIT_USAGE;
	if (options->json)
		json_close(&out, "}\n");
	if (!streams_claim(&command->streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin(&command->streams);
	fputs(text->str, command->streams.page);
	return EXIT_SUCCESS;
}
