/* The source page as CSV: a row for each instruction of each launch. */
#include <inttypes.h>

#include "client/code/totals.h"
#include "client/format/table.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/source_page.h"

static const struct column columns[] = {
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

struct source_csv {
	struct printer printer;
	bool has_headings;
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
static void append_instruction(GString *text, const struct kernel_view *view,
			       const struct listing *listing, const struct instruction *instruction)
{
	const struct source_file *file = instruction->file;
	const struct code_counts *counts = &instruction->counts;
	g_autoptr(GArray) stalls = totals_of_stalls(instruction);
	g_autofree char *all = list_stalls(stalls, false);
	g_autofree char *not_issued = list_stalls(stalls, true);
	char texts[4][SOURCE_CELL_BYTES];
	const struct cell cells[COUNT_OF(columns)] = {
		COUNT_CELL(view->kernel->id),
		COUNT_CELL(view->process->pid),
		source_page_cell(instruction->function->record->name, texts[0]),
		COUNT_CELL(instruction->offset),
		source_page_cell(instruction->assembly, texts[1]),
		source_page_cell(file ? file->path : NULL, texts[2]),
		COUNT_IF(file, instruction->line),
		source_page_cell(
			file ? source_text_line(code_store_text(report_code(view->report), file),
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

	table_add(&CSV_TABLE(text, columns), cells);
}

static void append_headings_once(struct printer *base, GString *text)
{
	struct source_csv *printer = (struct source_csv *)base;

	if (!printer->has_headings)
		table_begin(&CSV_TABLE(text, columns));
	printer->has_headings = true;
}

static void print_kernel(struct printer *base, GString *text, const struct kernel_view *view,
			 const GArray *groups)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_WHOLE);
	g_autofree char *absences = source_page_describe_absences(listing);
	(void)groups;

	append_headings_once(base, text);
	if (absences) {
		char name[SOURCE_CELL_BYTES];
		const struct cell cells[] = { COUNT_CELL(view->kernel->id),
					      COUNT_CELL(view->process->pid),
					      source_page_cell(view->function->name, name),
					      [COUNT_OF(columns) - 1] = TEXT_CELL(absences) };

		table_add(&CSV_TABLE(text, columns), cells);
	}
	for (size_t i = 0; i < listing->instruction_count; i++)
		append_instruction(text, view, listing, &listing->instructions[i]);
}

static void finish(struct printer *printer, GString *text, const struct summary *summary)
{
	(void)summary;
	append_headings_once(printer, text);
	g_free(printer);
}

struct printer *source_csv_printer_create(void)
{
	struct source_csv *printer = g_new0(struct source_csv, 1);

	printer->printer = (struct printer){ .print_kernel = print_kernel, .finish = finish };
	return &printer->printer;
}
