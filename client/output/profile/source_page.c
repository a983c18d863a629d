#include "client/output/profile/source_page.h"

#include <inttypes.h>
#include <math.h>

#include "client/analysis/profile/rows.h"
#include "client/format/format.h"
#include "client/format/table.h"

#define CONTEXT_LINES 2
#define TAB_WIDTH 4

#define ELLIPSIS "..."

#define STALL_BAR_WIDTH 16
#define SHARED_LETTER '.'

#define CELL_MAX_BYTES 400
/* With room for the rest of a character or a tab, and an ellipsis. */
#define CELL_BYTES (CELL_MAX_BYTES + 8)

struct stall_legend {
	/* Of struct stall_count: the whole launch's. */
	GArray *stalls;
	/* One for each of those. */
	char *letters;
};

/* The first of its name that is free, so that the commonest reasons get their initials. */
static char pick_letter(const char *reason, const char *taken)
{
	const char *const choices[] = { reason, G_CSET_A_2_Z };

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
		for (const char *at = choices[i]; *at; at++)
			if (g_ascii_isalpha(*at) && !strchr(taken, g_ascii_toupper(*at)))
				return g_ascii_toupper(*at);
	return SHARED_LETTER;
}

static char letter_of(const struct stall_legend *legend, const char *reason)
{
	for (guint i = 0; i < legend->stalls->len; i++)
		if (g_array_index(legend->stalls, struct stall_count, i).reason == reason)
			return legend->letters[i];
	return SHARED_LETTER;
}

/* Returns `bar`. `stalls` is of struct stall_count; `full` samples would fill the width. */
static char *stall_bar_draw(const struct stall_legend *legend, const GArray *stalls, uint64_t full,
			    char bar[STALL_BAR_WIDTH + 1])
{
	size_t length = 0;
	double sum = 0;

	for (guint i = 0; full && i < stalls->len; i++) {
		const struct stall_count *stall = &g_array_index(stalls, struct stall_count, i);

		sum += (double)stall->samples;

		/* Any sample gets a letter, which names the row's main reason. */
		double end = fmax(round(sum * STALL_BAR_WIDTH / (double)full), sum > 0);
		while ((double)length < end && length < STALL_BAR_WIDTH)
			bar[length++] = letter_of(legend, stall->reason);
	}
	bar[length] = '\0';
	return bar;
}

struct page_state {
	GString *text;
	const struct listing *listing;
	struct code_store *store;
	struct stall_legend legend;
	bool has_counts;
	bool has_samples;
	/* The samples of a full bar, in the present view. */
	uint64_t full;
	struct column columns[TABLE_MAX_TEXT_COLUMNS];
	struct table table;
};

/* Of either view. `counts` is NULL for a line that has no instructions. */
struct row {
	struct cell first;
	const struct code_counts *counts;
	const GArray *stalls;
	const char *assembly;
	const char *location;
	const char *source;
};

/* Without tabs, and cut to a length that may be repeated in many rows.  NULL is empty. */
static struct cell code_cell(const char *content, char text[CELL_BYTES])
{
	size_t length = 0;

	/* It does not stop inside a character, which has at most three more bytes. */
	for (; content && *content && length < CELL_MAX_BYTES + ((*content & 0xC0) == 0x80 ? 3 : 0);
	     content++) {
		text[length++] = *content == '\t' ? ' ' : *content;
		while (*content == '\t' && length % TAB_WIDTH)
			text[length++] = ' ';
	}
	g_strlcpy(text + length, content && *content ? ELLIPSIS : "", CELL_BYTES - length);
	return TEXT_CELL(g_strchomp(text));
}

static char *describe_absences(const struct listing *listing)
{
	const struct page_row parts[] = {
		{ "executions", { .absence = listing->why_no_counts } },
		{ "samples", { .absence = listing_why_unsampled(listing) } },
		{ "assembly", { .absence = listing->why_no_assembly } },
		{ "source lines", { .absence = listing->why_no_lines } },
	};

	return page_describe_absent_rows(parts, G_N_ELEMENTS(parts));
}

static void begin_table(struct page_state *page, const char *first, bool has_assembly,
			bool has_locations, bool has_source)
{
	const struct column columns[] = {
		NUMBER_COLUMN(first),
		NUMBER_COLUMN(page->has_counts ? "Executed" : NULL),
		NUMBER_COLUMN(page->has_counts ? "Threads" : NULL),
		NUMBER_COLUMN(page->has_samples ? "Samples" : NULL),
		TEXT_COLUMN(page->has_samples ? "Stalls" : NULL),
		TEXT_COLUMN(has_assembly ? "Assembly" : NULL),
		TEXT_COLUMN(has_locations ? "Location" : NULL),
		TEXT_COLUMN(has_source ? "Source" : NULL),
	};

	memcpy(page->columns, columns, sizeof(columns));
	page->table = TEXT_TABLE(page->text, page->columns);
	table_begin(&page->table);
}

static void add_row(struct page_state *page, struct row row)
{
	char bar[STALL_BAR_WIDTH + 1], texts[3][CELL_BYTES];
	const struct cell cells[COUNT_OF(page->columns)] = {
		row.first,
		COUNT_IF(row.counts, row.counts->executed),
		COUNT_IF(row.counts, row.counts->thread_executed),
		COUNT_IF(row.counts, row.counts->samples),
		TEXT_IF(row.counts, stall_bar_draw(&page->legend, row.stalls, page->full, bar)),
		code_cell(row.assembly, texts[0]),
		code_cell(row.location, texts[1]),
		code_cell(row.source, texts[2]),
	};

	table_add(&page->table, cells);
}

static void append_legend(struct page_state *page)
{
	static const struct column columns[] = { TEXT_COLUMN("Bar"), TEXT_COLUMN("Stall Reason"),
						 NUMBER_COLUMN("Samples"),
						 NUMBER_COLUMN("Not Issued"),
						 NUMBER_COLUMN("Share (%)") };
	const struct listing *listing = page->listing;
	struct table table = TEXT_TABLE(page->text, columns);

	g_string_append_printf(
		page->text,
		INDENT "Warp samples: %" PRIu64 ", every %u cycles, and %" PRIu64 " dropped\n",
		listing->total.samples, listing->interval_cycles, listing->dropped_samples);
	table_begin(&table);
	for (guint i = 0; i < page->legend.stalls->len; i++) {
		const struct stall_count *stall =
			&g_array_index(page->legend.stalls, struct stall_count, i);
		char letter[] = { page->legend.letters[i], '\0' }, reason[CELL_BYTES];
		double share = 100.0 * (double)stall->samples / (double)listing->total.samples;

		table_add(&table,
			  (struct cell[]){ TEXT_CELL(letter), code_cell(stall->reason, reason),
					   COUNT_CELL(stall->samples),
					   COUNT_CELL(stall->not_issued_samples),
					   NUMBER_IF(true, share) });
	}
	table_end(&table, INDENT);
}

static void add_context(struct page_state *page, const struct source_text *source, uint64_t first,
			uint64_t end)
{
	for (uint64_t line = first; line < end && line <= source->line_count; line++)
		add_row(page,
			(struct row){ COUNT_CELL(line), .source = source_text_line(source, line) });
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
	if (previous)
		add_row(page, (struct row){ .first = TEXT_CELL(ELLIPSIS) });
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
	begin_table(page, "Line", false, false, !source->absence);
	for (; line < end && line->file == file; previous = line++->line) {
		add_gap(page, source, previous, line->line);
		add_row(page, (struct row){ COUNT_CELL(line->line), &line->counts, line->stalls,
					    .source = source_text_line(source, line->line) });
	}
	add_context(page, source, previous + 1, previous + 1 + CONTEXT_LINES);
	table_end(&page->table, INDENT);
	return line;
}

static void append_source_view(struct page_state *page)
{
	g_autoptr(GArray) totals = listing_by_line(page->listing);
	const struct line_total *lines = (struct line_total *)totals->data;

	page->full = 0;
	for (guint i = 0; i < totals->len; i++)
		page->full = MAX(page->full, lines[i].counts.samples);
	for (size_t i = 0; i < totals->len;)
		i = append_file(page, lines + i, lines + totals->len) - lines;
}

/* Only the first of a line's instructions in a row shows its place. */
static void add_instruction(struct page_state *page, const struct instruction *instruction,
			    const struct instruction *previous)
{
	const struct source_file *file = instruction->file;
	bool is_new = !previous || previous->file != file || previous->line != instruction->line;
	g_autofree char *location = is_new && file ? instruction_location(instruction) : NULL;
	const char *line =
		location ? source_text_line(code_store_text(page->store, file), instruction->line)
			 : NULL;
	g_autoptr(GArray) stalls = instruction_stalls(instruction);
	char offset[FORMATTED_BYTES];

	snprintf(offset, sizeof(offset), "0x%04x", instruction->offset);
	add_row(page, (struct row){ TEXT_CELL(offset), &instruction->counts, stalls,
				    instruction->assembly, is_new && !file ? "(no line)" : location,
				    line ? line + strspn(line, " \t") : NULL });
}

/* The instructions of a function or a subroutine. */
static void append_routine(struct page_state *page, const char *name,
			   const struct instruction *first, const struct instruction *end)
{
	const Acu__Code *code = first->function->code;
	bool has_assembly = code && code->n_assembly, has_lines = code && code->n_lines;

	const struct instruction *previous = NULL;

	begin_table(page, "Offset", has_assembly, has_lines, has_lines);
	for (const struct instruction *instruction = first; instruction < end; instruction++) {
		if (!instruction->assembly && !instruction->counts.executed &&
		    !instruction->counts.samples)
			continue;
		add_instruction(page, instruction, previous);
		previous = instruction;
	}
	if (previous)
		format_append_line(page->text, "Function: ", name);
	table_end(&page->table, INDENT);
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

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
void source_page_append(GString *text, const struct kernel_view *view)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_WHOLE);
	g_autofree char *absences = describe_absences(listing);
	g_autoptr(GArray) stalls = listing_by_stall(listing);
	g_autofree char *letters = g_malloc0(stalls->len + 1);
	struct page_state page = { text, listing, view->report->code,
				   .has_counts = !listing->why_no_counts,
				   .has_samples = !listing_why_unsampled(listing) };

	page.legend = (struct stall_legend){ stalls, letters };
	for (guint i = 0; i < stalls->len; i++)
		letters[i] =
			pick_letter(g_array_index(stalls, struct stall_count, i).reason, letters);
	format_append_line(text, "Not measured: ", absences);
	if (page.has_samples)
		append_legend(&page);
	append_source_view(&page);
	append_assembly_view(&page);
	g_string_append_c(text, '\n');
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static const struct column csv_columns[] = {
	CSV_COLUMN("ID"),
	CSV_COLUMN("Process ID"),
	CSV_COLUMN("Function"),
	CSV_COLUMN("Offset"),
	CSV_COLUMN("Assembly"),
	CSV_COLUMN("File"),
	CSV_COLUMN("Line"),
	CSV_COLUMN("Source"),
	CSV_COLUMN("Instructions Executed"),
	CSV_COLUMN("Thread Instructions Executed"),
	CSV_COLUMN("Global Sectors"),
	CSV_COLUMN("Ideal Global Sectors"),
	CSV_COLUMN("Shared Wavefronts"),
	CSV_COLUMN("Ideal Shared Wavefronts"),
	CSV_COLUMN("Samples"),
	CSV_COLUMN("Not Issued Samples"),
	CSV_COLUMN("Stalls"),
	CSV_COLUMN("Not Issued Stalls"),
	CSV_COLUMN("Not Measured"),
};

static char *list_stalls(const GArray *stalls, bool is_not_issued)
{
	GString *list = g_string_new(NULL);

	for (guint i = 0; i < stalls->len; i++) {
		const struct stall_count *stall = &g_array_index(stalls, struct stall_count, i);
		uint64_t count = is_not_issued ? stall->not_issued_samples : stall->samples;

		if (count)
			g_string_append_printf(list, "%s%.64s=%" PRIu64, list->len ? " " : "",
					       stall->reason, count);
	}
	return g_string_free(list, false);
}

/* A spreadsheet would take "@P0 EXIT" for a formula, so it comes out as "'@P0 EXIT". */
static void append_csv_row(GString *text, const struct kernel_view *view,
			   const struct listing *listing, const struct instruction *instruction)
{
	const struct source_file *file = instruction->file;
	const struct code_counts *counts = &instruction->counts;
	g_autoptr(GArray) stalls = instruction_stalls(instruction);
	g_autofree char *all = list_stalls(stalls, false);
	g_autofree char *not_issued = list_stalls(stalls, true);
	char texts[4][CELL_BYTES];
	const struct cell cells[COUNT_OF(csv_columns)] = {
		COUNT_CELL(view->kernel->id),
		COUNT_CELL(view->process->pid),
		code_cell(instruction->function->record->name, texts[0]),
		COUNT_CELL(instruction->offset),
		code_cell(instruction->assembly, texts[1]),
		code_cell(file ? file->path : NULL, texts[2]),
		COUNT_IF(file, instruction->line),
		code_cell(file ? source_text_line(code_store_text(view->report->code, file),
						  instruction->line)
			       : NULL,
			  texts[3]),
		COUNT_IF(!listing->why_no_counts, counts->executed),
		COUNT_IF(!listing->why_no_counts, counts->thread_executed),
		COUNT_IF(!listing->why_no_accesses, counts->global_sectors),
		COUNT_IF(!listing->why_no_accesses, counts->ideal_global_sectors),
		COUNT_IF(!listing->why_no_accesses, counts->shared_wavefronts),
		COUNT_IF(!listing->why_no_accesses, counts->ideal_shared_wavefronts),
		COUNT_IF(!listing->why_no_samples, counts->samples),
		COUNT_IF(!listing->why_no_samples, counts->not_issued_samples),
		TEXT_CELL(all),
		TEXT_CELL(not_issued),
	};

	table_add(&CSV_TABLE(text, csv_columns), cells);
}

void source_page_append_csv_headings(GString *text)
{
	table_begin(&CSV_TABLE(text, csv_columns));
}

void source_page_append_csv(GString *text, const struct kernel_view *view)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_WHOLE);
	g_autofree char *absences = describe_absences(listing);

	if (absences) {
		char name[CELL_BYTES];
		const struct cell cells[] = { COUNT_CELL(view->kernel->id),
					      COUNT_CELL(view->process->pid),
					      code_cell(view->function->name, name),
					      [COUNT_OF(csv_columns) - 1] = TEXT_CELL(absences) };

		table_add(&CSV_TABLE(text, csv_columns), cells);
	}
	for (size_t i = 0; i < listing->instruction_count; i++)
		append_csv_row(text, view, listing, &listing->instructions[i]);
}
