#include "client/output/profile/code_json.h"

#include "client/code/listing.h"

struct printed_code {
	gint64 key;
	uint32_t binary;
	uint32_t function;
	guint index;
};

struct code_json {
	bool has_instructions;
	/* Of struct printed_code, in the order of first use and by key. */
	GPtrArray *codes;
	GHashTable *codes_by_key;
	/* Likewise of struct source_file, and their indices. */
	GPtrArray *files;
	GHashTable *file_indices;
};

struct code_json *code_json_create(bool has_instructions)
{
	struct code_json *code = g_new(struct code_json, 1);

	*code = (struct code_json){ has_instructions, g_ptr_array_new_with_free_func(g_free),
				    g_hash_table_new(g_int64_hash, g_int64_equal),
				    g_ptr_array_new(), g_hash_table_new(NULL, NULL) };
	return code;
}

void code_json_destroy(struct code_json *code)
{
	g_hash_table_unref(code->codes_by_key);
	g_ptr_array_unref(code->codes);
	g_hash_table_unref(code->file_indices);
	g_ptr_array_unref(code->files);
	g_free(code);
}

static guint code_index(struct code_json *code, const struct listed_function *function)
{
	struct printed_code wanted = { code_key(function->binary, function->id), function->binary,
				       function->id, code->codes->len };
	struct printed_code *used = g_hash_table_lookup(code->codes_by_key, &wanted.key);

	if (!used) {
		used = g_memdup2(&wanted, sizeof(wanted));
		g_ptr_array_add(code->codes, used);
		g_hash_table_insert(code->codes_by_key, &used->key, used);
	}
	return used->index;
}

static guint file_index(struct code_json *code, const struct source_file *file)
{
	void *index;

	if (!g_hash_table_lookup_extended(code->file_indices, file, NULL, &index)) {
		index = GUINT_TO_POINTER(code->files->len);
		g_hash_table_insert(code->file_indices, (void *)file, index);
		g_ptr_array_add(code->files, (void *)file);
	}
	return GPOINTER_TO_UINT(index);
}

static void put_counts(struct json_writer *json, const struct listing *listing,
		       const struct code_counts *counts)
{
	if (!listing->why_no_counts) {
		json_count(json, "executed", counts->executed);
		json_count(json, "thread_executed", counts->thread_executed);
	}
	if (!listing->why_no_accesses && counts->global_sectors) {
		json_count(json, "global_sectors", counts->global_sectors);
		json_count(json, "ideal_global_sectors", counts->ideal_global_sectors);
	}
	if (!listing->why_no_accesses && counts->shared_wavefronts) {
		json_count(json, "shared_wavefronts", counts->shared_wavefronts);
		json_count(json, "ideal_shared_wavefronts", counts->ideal_shared_wavefronts);
	}
	if (!listing->why_no_samples) {
		json_count(json, "samples", counts->samples);
		json_count(json, "not_issued_samples", counts->not_issued_samples);
	}
}

static void put_stalls(struct json_writer *json, const GArray *stalls)
{
	if (!stalls->len)
		return;
	json_open(json, "stalls", "{");
	for (guint i = 0; i < stalls->len; i++) {
		const struct stall_count *stall = &g_array_index(stalls, struct stall_count, i);

		json_open(json, stall->reason, "[");
		json_count(json, NULL, stall->samples);
		json_count(json, NULL, stall->not_issued_samples);
		json_close(json, "]");
	}
	json_close(json, "}");
}

static void put_reason(struct json_writer *json, const char *key, const char *reason)
{
	if (reason && *reason)
		json_string(json, key, reason);
}

static void put_absences(struct json_writer *json, const struct listing *listing)
{
	json_open(json, "absent", "{");
	put_reason(json, "counts", listing->why_no_counts);
	put_reason(json, "accesses", listing->why_no_accesses);
	put_reason(json, "samples", listing->why_no_samples);
	put_reason(json, "assembly", listing->why_no_assembly);
	put_reason(json, "lines", listing->why_no_lines);
	json_close(json, "}");
}

static void put_opcodes(struct json_writer *json, const struct listing *listing)
{
	g_autoptr(GArray) opcodes = listing_by_opcode(listing);

	json_open(json, "opcodes", "[");
	for (guint i = 0; i < opcodes->len; i++) {
		const struct opcode_total *total = &g_array_index(opcodes, struct opcode_total, i);

		json_open(json, NULL, "{");
		json_string(json, "opcode", total->opcode);
		put_counts(json, listing, &total->counts);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_lines(struct code_json *code, struct json_writer *json,
		      const struct listing *listing)
{
	g_autoptr(GArray) lines = listing_by_line(listing);

	json_open(json, "lines", "[");
	for (guint i = 0; i < lines->len; i++) {
		const struct line_total *total = &g_array_index(lines, struct line_total, i);

		json_open(json, NULL, "{");
		json_count(json, "source", file_index(code, total->file));
		json_count(json, "line", total->line);
		put_counts(json, listing, &total->counts);
		put_stalls(json, total->stalls);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_function(struct code_json *code, struct json_writer *json,
			 const struct listing *listing, const struct listed_function *function)
{
	json_open(json, NULL, "{");
	json_count(json, "code", code_index(code, function));
	json_open(json, "instructions", "[");
	for (size_t i = function->first; i < function->first + function->count; i++) {
		const struct instruction *instruction = &listing->instructions[i];
		g_autoptr(GArray) stalls = instruction_stalls(instruction);

		json_open(json, NULL, "{");
		json_count(json, "offset", instruction->offset);
		put_counts(json, listing, &instruction->counts);
		put_stalls(json, stalls);
		json_close(json, "}");
	}
	json_close(json, "]}");
}

void code_json_put_kernel(struct code_json *code, struct json_writer *json,
			  const struct kernel_view *view)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_ACTIVE);
	g_autoptr(GArray) stalls = listing_by_stall(listing);

	json_open(json, "source_counters", "{");
	put_absences(json, listing);
	put_counts(json, listing, &listing->total);
	if (!listing->why_no_samples) {
		json_count(json, "interval_cycles", listing->interval_cycles);
		json_count(json, "dropped_samples", listing->dropped_samples);
	}
	put_stalls(json, stalls);
	put_opcodes(json, listing);
	put_lines(code, json, listing);
	if (code->has_instructions) {
		json_open(json, "functions", "[");
		for (size_t i = 0; i < listing->function_count; i++)
			put_function(code, json, listing, &listing->functions[i]);
		json_close(json, "]");
	}
	json_close(json, "}");
}

static void put_instructions(struct code_json *code, struct json_writer *json,
			     const struct report *report, const Acu__Code *record)
{
	const struct listed_function function = { .code = record };

	json_open(json, "instructions", "[");
	for (size_t i = 0; record && i < code_length(record); i++) {
		struct instruction instruction = { &function,
						   .offset = i * record->instruction_bytes };

		instruction_describe(&instruction, report->code);
		json_open(json, NULL, "{");
		json_count(json, "offset", instruction.offset);
		put_reason(json, "assembly", instruction.assembly);
		if (instruction.file) {
			json_count(json, "source", file_index(code, instruction.file));
			json_count(json, "line", instruction.line);
		}
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_code(struct code_json *code, struct json_writer *json, const struct report *report,
		     const struct printed_code *used)
{
	const Acu__Function *function = report_function(report, used->function);
	const Acu__Code *record = code_store_code(report->code, used->binary, used->function);

	json_open(json, NULL, "\n{");
	json_string(json, "name", function->name);
	json_string(json, "demangled", function->demangled);
	json_string(json, "mangled", function->mangled);
	json_open(json, "subroutines", "[");
	for (size_t i = 0; record && i < record->n_subroutines; i++) {
		json_open(json, NULL, "{");
		json_count(json, "offset", record->subroutines[i]->offset);
		json_string(json, "name", record->subroutines[i]->name);
		json_close(json, "}");
	}
	json_close(json, "]");
	put_instructions(code, json, report, record);
	json_close(json, "}");
}

static void put_text(struct json_writer *json, const struct source_text *text)
{
	if (text->absence) {
		json_string(json, "absent", text->absence);
		return;
	}
	json_flag(json, "changed", text->has_changed);
	json_open(json, "lines", "[");
	for (uint32_t i = 0; i < text->line_count; i++)
		json_string(json, NULL, text->lines[i]);
	json_close(json, "]");
}

void code_json_end_report(struct code_json *code, struct json_writer *json,
			  const struct report *report)
{
	struct code_store *store = report->code;

	if (code->has_instructions) {
		json_open(json, "code", "[");
		for (guint i = 0; i < code->codes->len; i++) {
			put_code(code, json, report, code->codes->pdata[i]);
			code_store_trim(store);
		}
		json_close(json, "]");
	}
	json_open(json, "sources", "[");
	for (guint i = 0; i < code->files->len; i++) {
		const struct source_file *file = code->files->pdata[i];

		json_open(json, NULL, "\n{");
		json_string(json, "path", file->path);
		if (code->has_instructions)
			put_text(json, code_store_text(store, file));
		json_close(json, "}");
		code_store_trim(store);
	}
	json_close(json, "]");
	g_hash_table_remove_all(code->codes_by_key);
	g_ptr_array_set_size(code->codes, 0);
	g_hash_table_remove_all(code->file_indices);
	g_ptr_array_set_size(code->files, 0);
}
