#include "client/output/profile/source_page.h"

#include <inttypes.h>

#include "client/analysis/profile/rows.h"
#include "client/format/format.h"
#include "client/format/table.h"
#include "client/output/profile/stall_bar.h"

#define CONTEXT_LINES 2
#define TAB_WIDTH 4
#define CELL_MAX_BYTES 400
#define ELLIPSIS "..."

struct page_state {
	GString *text;
	const struct listing *listing;
	struct code_store *store;
	struct stall_legend legend;
	bool has_counts;
	bool has_samples;
	/* The samples of a full bar, in the present view. */
	uint64_t full;
	struct table table;
};

char *source_page_cell(const char *content)
{
	GString *cell = g_string_new(NULL);

	/* It does not stop inside a character, which has at most three more bytes. */
	for (; *content && cell->len < CELL_MAX_BYTES + ((*content & 0xC0) == 0x80 ? 3 : 0);
	     content++)
		if (*content == '\t')
			g_string_append_len(cell, "        ",
					    TAB_WIDTH - (gssize)cell->len % TAB_WIDTH);
		else
			g_string_append_c(cell, *content);
	return g_strchomp(g_string_free(g_string_append(cell, *content ? ELLIPSIS : ""), false));
}

char *source_page_describe_absences(const struct listing *listing)
{
	const struct page_row parts[] = {
		{ "executions", { .absence = listing->why_no_counts } },
		{ "samples", { .absence = listing_why_unsampled(listing) } },
		{ "assembly", { .absence = listing->why_no_assembly } },
		{ "source lines", { .absence = listing->why_no_lines } },
	};

	return page_describe_absent_rows(parts, G_N_ELEMENTS(parts));
}

static void add_cell(struct page_state *page, const char *content)
{
	g_autofree char *cell = source_page_cell(content ? content : "");

	table_add(&page->table, cell);
}

/* The counts come between the first column and the others, which end with NULL. */
static void begin_table(struct page_state *page, const char *first, const char *const *others)
{
	const char *headings[TABLE_MAX_COLUMNS + 1] = { first };
	size_t count = 1;

	if (page->has_counts) {
		headings[count++] = "Executed";
		headings[count++] = "Threads";
	}
	if (page->has_samples)
		headings[count++] = "Samples";

	size_t number_count = count;
	if (page->has_samples)
		headings[count++] = "Stalls";
	while (*others)
		headings[count++] = *others++;
	table_init(&page->table, headings, 0);
	page->table.end_of_numbers = number_count;
}

/* `counts` is NULL for a line that has no instructions. */
static void add_counts(struct page_state *page, const struct code_counts *counts,
		       const GArray *stalls)
{
	char number[FORMATTED_BYTES], bar[STALL_BAR_WIDTH + 1];

	if (page->has_counts) {
		table_add(&page->table, counts ? format_count(counts->executed, number) : "");
		table_add(&page->table,
			  counts ? format_count(counts->thread_executed, number) : "");
	}
	if (page->has_samples) {
		table_add(&page->table, counts ? format_count(counts->samples, number) : "");
		table_add(&page->table,
			  counts ? stall_bar_draw(&page->legend, stalls, page->full, bar) : "");
	}
}

static void append_legend(struct page_state *page)
{
	const struct listing *listing = page->listing;
	char number[FORMATTED_BYTES];

	g_string_append_printf(
		page->text,
		INDENT "Warp samples: %" PRIu64 ", every %u cycles, and %" PRIu64 " dropped\n",
		listing->total.samples, listing->interval_cycles, listing->dropped_samples);
	table_init(&page->table,
		   (const char *[]){ "Bar", "Stall Reason", "Samples", "Not Issued", "Share (%)",
				     NULL },
		   2);
	for (guint i = 0; i < page->legend.stalls->len; i++) {
		const struct stall_count *stall =
			&g_array_index(page->legend.stalls, struct stall_count, i);
		const struct metric_value share = { "", "%",
						    100.0 * (double)stall->samples /
							    (double)listing->total.samples,
						    NULL };

		table_add(&page->table, (char[]){ page->legend.letters[i], '\0' });
		add_cell(page, stall->reason);
		table_add(&page->table, format_count(stall->samples, number));
		table_add(&page->table, format_count(stall->not_issued_samples, number));
		table_add(&page->table, format_value(&share, number));
	}
	table_finish(&page->table, page->text, INDENT);
}

/* `total` is NULL for a line that is shown only as context. */
static void add_source_row(struct page_state *page, const struct source_text *source, uint64_t line,
			   const struct line_total *total)
{
	char number[FORMATTED_BYTES];

	table_add(&page->table, format_count(line, number));
	add_counts(page, total ? &total->counts : NULL, total ? total->stalls : NULL);
	if (!source->absence)
		add_cell(page, source_text_line(source, line));
}

static void add_context(struct page_state *page, const struct source_text *source, uint64_t first,
			uint64_t end)
{
	for (uint64_t line = first; line < end && line <= source->line_count; line++)
		add_source_row(page, source, line, NULL);
}

/* What lies between two lines that have instructions. `previous` is 0 before the first. */
static void add_gap(struct page_state *page, const struct source_text *source, uint64_t previous,
		    uint64_t next)
{
	uint64_t tail_end = previous ? previous + 1 + CONTEXT_LINES : 1;
	uint64_t lead = next - MIN(next - 1, CONTEXT_LINES);

	if (source->absence)
		return;
	if (lead <= tail_end + 1) {
		add_context(page, source, previous + 1, next);
		return;
	}
	add_context(page, source, previous + 1, tail_end);
	for (size_t i = 0; previous && i < page->table.column_count; i++)
		table_add(&page->table, i ? "" : ELLIPSIS);
	add_context(page, source, lead, next);
}

/* Returns the first line of the next file. */
static const struct line_total *append_file(struct page_state *page, const struct line_total *line,
					    const struct line_total *end)
{
	const struct source_file *file = line->file;
	const struct source_text *source = code_store_text(page->store, file);
	uint64_t previous = 0;

	format_append_line(page->text, "File: ", file->path);
	if (source->absence) {
		g_autofree char *advice = g_strconcat(
			source->absence, "; --import-source yes keeps sources in a report", NULL);

		format_append_line(page->text, "Not shown: ", advice);
	} else if (source->has_changed) {
		format_append_line(page->text, "Caution: ",
				   "it has changed since it was compiled, so lines may have moved");
	}
	begin_table(page, "Line", (const char *[]){ source->absence ? NULL : "Source", NULL });
	for (; line < end && line->file == file; previous = line++->line) {
		add_gap(page, source, previous, line->line);
		add_source_row(page, source, line->line, line);
	}
	add_context(page, source, previous + 1, previous + 1 + CONTEXT_LINES);
	table_finish(&page->table, page->text, INDENT);
	return line;
}

static void append_source_view(struct page_state *page)
{
	g_autoptr(GArray) totals = totals_by_line(page->listing);
	const struct line_total *lines = (struct line_total *)totals->data;

	page->full = 0;
	for (guint i = 0; i < totals->len; i++)
		page->full = MAX(page->full, lines[i].counts.samples);
	for (size_t i = 0; i < totals->len;)
		i = append_file(page, lines + i, lines + totals->len) - lines;
}

static void add_place(struct page_state *page, const struct instruction *instruction, bool is_new)
{
	bool is_shown = is_new && instruction->file;
	g_autofree char *location = is_shown ? instruction_location(instruction) : NULL;
	const char *line =
		is_shown ? source_text_line(code_store_text(page->store, instruction->file),
					    instruction->line)
			 : NULL;

	add_cell(page, is_new && !is_shown ? "(no line)" : location);
	add_cell(page, line ? line + strspn(line, " \t") : NULL);
}

static bool is_worth_a_row(const struct instruction *instruction)
{
	return instruction->assembly || instruction->counts.executed || instruction->counts.samples;
}

/* The instructions of a function or a subroutine. */
static void append_routine(struct page_state *page, const char *name,
			   const struct instruction *first, const struct instruction *end)
{
	const Acu__Code *code = first->function->code;
	bool has_assembly = code && code->n_assembly, has_lines = code && code->n_lines;
	const char *headings[] = { "Assembly", has_lines ? "Location" : NULL, "Source", NULL };
	const struct instruction *previous = NULL;
	char offset[FORMATTED_BYTES];

	begin_table(page, "Offset", headings + !has_assembly);
	for (const struct instruction *instruction = first; instruction < end; instruction++) {
		if (!is_worth_a_row(instruction))
			continue;

		g_autoptr(GArray) stalls = totals_of_stalls(instruction);
		snprintf(offset, sizeof(offset), "0x%04x", instruction->offset);
		table_add(&page->table, offset);
		add_counts(page, &instruction->counts, stalls);
		if (has_assembly)
			add_cell(page, instruction->assembly);
		if (has_lines)
			add_place(page, instruction,
				  !previous || previous->file != instruction->file ||
					  previous->line != instruction->line);
		previous = instruction;
	}
	if (previous)
		format_append_line(page->text, "Function: ", name);
	table_finish(&page->table, page->text, INDENT);
}

static void append_function(struct page_state *page, const struct listed_function *function)
{
	const struct instruction *all = page->listing->instructions;
	size_t subroutine_count = function->code ? function->code->n_subroutines : 0;
	size_t at = function->first, end = at + function->count;
	const char *name = function->record->demangled;

	for (size_t next = 0; at < end; next++) {
		const Acu__Subroutine *following =
			next < subroutine_count ? function->code->subroutines[next] : NULL;
		size_t first = at;

		while (at < end && (!following || all[at].offset < following->offset))
			at++;
		if (at > first)
			append_routine(page, name, all + first, all + at);
		name = following ? following->name : name;
	}
}

static void append_assembly_view(struct page_state *page)
{
	const struct listing *listing = page->listing;

	page->full = 0;
	for (size_t i = 0; i < listing->instruction_count; i++)
		page->full = MAX(page->full, listing->instructions[i].counts.samples);
	for (size_t i = 0; i < listing->function_count; i++)
		append_function(page, &listing->functions[i]);
}

void source_page_append(GString *text, const struct kernel_view *view)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_WHOLE);
	g_autofree char *absences = source_page_describe_absences(listing);
	struct page_state page = { text, listing, report_code(view->report),
				   .has_counts = !listing->why_no_counts,
				   .has_samples = !listing_why_unsampled(listing) };

	stall_legend_init(&page.legend, listing);
	format_append_line(text, "Not measured: ", absences);
	if (page.has_samples)
		append_legend(&page);
	append_source_view(&page);
	append_assembly_view(&page);
	stall_legend_finish(&page.legend);
	g_string_append_c(text, '\n');
}
