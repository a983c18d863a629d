/* The source page as CSV: a row for each instruction of each launch. */
#include <inttypes.h>

#include "client/code/totals.h"
#include "client/format/csv_field.h"
#include "client/output/profile/printer.h"
#include "client/output/profile/source_page.h"

#define HEADINGS                                                                                   \
	"\"ID\",\"Process ID\",\"Function\",\"Offset\",\"Assembly\",\"File\",\"Line\",\"Source\"," \
	"\"Instructions Executed\",\"Thread Instructions Executed\",\"Global Sectors\","           \
	"\"Ideal Global Sectors\",\"Shared Wavefronts\",\"Ideal Shared Wavefronts\","              \
	"\"Samples\",\"Not Issued Samples\",\"Stalls\",\"Not Issued Stalls\",\"Not Measured\"\n"
/* From Offset to Not Issued Stalls. */
#define INSTRUCTION_COLUMNS 15

struct source_csv {
	struct printer printer;
	bool has_headings;
};

static void append_text(GString *text, const char *field)
{
	g_autofree char *cell = source_page_cell(field ? field : "");

	csv_field_text(text, cell);
}

/* A spreadsheet would take "@P0 EXIT" for a formula, so it comes out as "'@P0 EXIT". */
static void append_code(GString *text, struct code_store *store,
			const struct instruction *instruction)
{
	const struct source_file *file = instruction->file;

	csv_field_count(text, instruction->offset);
	append_text(text, instruction->assembly);
	append_text(text, file ? file->path : NULL);
	csv_field_count_if(text, file, instruction->line);
	append_text(text, file ? source_text_line(code_store_text(store, file), instruction->line)
			       : NULL);
}

static void append_counts(GString *text, const struct listing *listing,
			  const struct code_counts *counts)
{
	csv_field_count_if(text, !listing->why_no_counts, counts->executed);
	csv_field_count_if(text, !listing->why_no_counts, counts->thread_executed);
	csv_field_count_if(text, !listing->why_no_accesses, counts->global_sectors);
	csv_field_count_if(text, !listing->why_no_accesses, counts->ideal_global_sectors);
	csv_field_count_if(text, !listing->why_no_accesses, counts->shared_wavefronts);
	csv_field_count_if(text, !listing->why_no_accesses, counts->ideal_shared_wavefronts);
	csv_field_count_if(text, !listing->why_no_samples, counts->samples);
	csv_field_count_if(text, !listing->why_no_samples, counts->not_issued_samples);
}

static void append_stalls(GString *text, const GArray *stalls, bool is_not_issued)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = 0; i < stalls->len; i++) {
		const struct stall_count *stall = &g_array_index(stalls, struct stall_count, i);
		uint64_t count = is_not_issued ? stall->not_issued_samples : stall->samples;

		if (count)
			g_string_append_printf(list, "%s%.64s=%" PRIu64, list->len ? " " : "",
					       stall->reason, count);
	}
	csv_field_text(text, list->str);
}

static void begin_row(GString *text, const struct kernel_view *view, const Acu__Function *function)
{
	csv_field_count(text, view->kernel->id);
	csv_field_count(text, view->process->pid);
	append_text(text, function->name);
}

static void append_headings_once(struct printer *base, GString *text)
{
	struct source_csv *printer = (struct source_csv *)base;

	g_string_append(text, printer->has_headings ? "" : HEADINGS);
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
		begin_row(text, view, view->function);
		for (size_t i = 0; i < INSTRUCTION_COLUMNS; i++)
			append_text(text, NULL);
		csv_field_text(text, absences);
		g_string_append_c(text, '\n');
	}
	for (size_t i = 0; i < listing->instruction_count; i++) {
		const struct instruction *instruction = &listing->instructions[i];
		g_autoptr(GArray) stalls = totals_of_stalls(instruction);

		begin_row(text, view, instruction->function->record);
		append_code(text, report_code(view->report), instruction);
		append_counts(text, listing, &instruction->counts);
		append_stalls(text, stalls, false);
		append_stalls(text, stalls, true);
		g_string_append(text, ",\"\"\n");
	}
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
