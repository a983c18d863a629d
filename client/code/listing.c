#include "client/code/listing.h"

#include "proto/protocol.h"

#define IDLE_INSTRUCTIONS_MAX (1U << 20)
#define NO_OFFSET UINT64_MAX
#define NO_CODE "the session ended before its binary was decoded"

/* Hardware has some twenty. The limit keeps a crafted report from taking quadratic time. */
#define STALL_REASONS_MAX 256
#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

struct builder {
	struct listing *listing;
	const struct report *report;
	GArray *instructions;
	size_t stall_count;
	size_t idle_allowance;
	bool has_lines;
};

/* A place in columns that rise by offset. They may differ in length, in a damaged report. */
struct cursor {
	const uint32_t *offsets;
	size_t count;
	size_t at;
};

static void code_counts_add(struct code_counts *sum, const struct code_counts *counts)
{
	sum->executed += counts->executed;
	sum->thread_executed += counts->thread_executed;
	sum->global_sectors += counts->global_sectors;
	sum->ideal_global_sectors += counts->ideal_global_sectors;
	sum->shared_wavefronts += counts->shared_wavefronts;
	sum->ideal_shared_wavefronts += counts->ideal_shared_wavefronts;
	sum->samples += counts->samples;
	sum->not_issued_samples += counts->not_issued_samples;
}

size_t code_length(const Acu__Code *code)
{
	if (!code || !code->instruction_bytes)
		return 0;
	return MIN(MAX(code->n_assembly, code->n_lines), UINT32_MAX / code->instruction_bytes);
}

static uint64_t cursor_offset(const struct cursor *cursor)
{
	return cursor->at < cursor->count ? cursor->offsets[cursor->at] : NO_OFFSET;
}

#define ENTRY(message, column, index) \
	((index) < (message)->n_##column ? (message)->column[index] : 0)

static void copy_opcode(char opcode[OPCODE_MAX_BYTES], const char *assembly)
{
	if (*assembly == '@')
		assembly += strcspn(assembly, " ");
	assembly += strspn(assembly, " ");

	size_t length = 0;
	while (length < OPCODE_MAX_BYTES - 1 &&
	       (g_ascii_isalnum(assembly[length]) || assembly[length] == '_'))
		length++;
	memcpy(opcode, assembly, length);
}

void instruction_describe(struct instruction *instruction, struct code_store *store)
{
	const Acu__Code *code = instruction->function->code;

	if (!code_length(code) || instruction->offset % code->instruction_bytes)
		return;

	size_t index = instruction->offset / code->instruction_bytes;
	if (index < code->n_assembly && *code->assembly[index]) {
		instruction->assembly = code->assembly[index];
		copy_opcode(instruction->opcode, instruction->assembly);
	}
	if (ENTRY(code, lines, index))
		instruction->file = code_store_file(store, ENTRY(code, files, index));
	instruction->line = instruction->file ? code->lines[index] : 0;
}

static void take_stall(struct builder *builder, struct instruction *instruction,
		       const Acu__FunctionCounters *from, size_t at)
{
	struct stall_count *stall = &builder->listing->stall_storage[builder->stall_count++];

	stall->reason = report_stall_reason(builder->report, ENTRY(from, stall_reasons, at));
	stall->samples = ENTRY(from, samples, at);
	stall->not_issued_samples = ENTRY(from, not_issued_samples, at);
	if (!instruction->stall_count++)
		instruction->stalls = stall;
	instruction->counts.samples += stall->samples;
	instruction->counts.not_issued_samples += stall->not_issued_samples;
}

static void add_instructions(struct builder *builder, const struct listed_function *function,
			     const Acu__FunctionCounters *from)
{
	struct cursor executions = { from->offsets, from->n_offsets, 0 };
	struct cursor accesses = { from->access_offsets, from->n_access_offsets, 0 };
	struct cursor samples = { from->sample_offsets, from->n_sample_offsets, 0 };
	size_t length = MIN(code_length(function->code), builder->idle_allowance), next = 0;

	builder->idle_allowance -= length;
	for (;;) {
		uint64_t listed =
			next < length ? next * function->code->instruction_bytes : NO_OFFSET;
		uint64_t offset = MIN(cursor_offset(&executions), cursor_offset(&accesses));

		offset = MIN(offset, cursor_offset(&samples));
		offset = MIN(offset, listed);
		if (offset == NO_OFFSET)
			return;

		struct instruction instruction = { .function = function, .offset = offset };
		struct code_counts *counts = &instruction.counts;
		next += listed == offset;
		if (cursor_offset(&executions) == offset) {
			counts->executed = ENTRY(from, executed, executions.at);
			counts->thread_executed = ENTRY(from, thread_executed, executions.at);
			executions.at++;
		}
		if (cursor_offset(&accesses) == offset) {
			size_t at = accesses.at++;

			counts->global_sectors = ENTRY(from, global_sectors, at);
			counts->ideal_global_sectors = ENTRY(from, ideal_global_sectors, at);
			counts->shared_wavefronts = ENTRY(from, shared_wavefronts, at);
			counts->ideal_shared_wavefronts = ENTRY(from, ideal_shared_wavefronts, at);
		}
		while (cursor_offset(&samples) == offset)
			take_stall(builder, &instruction, from, samples.at++);
		instruction_describe(&instruction, builder->report->code);
		code_counts_add(&builder->listing->total, counts);
		g_array_append_val(builder->instructions, instruction);
	}
}

static void keep_first(const char **why, const char *reason)
{
	if (!*why && *reason)
		*why = reason;
}

static void add_function(struct builder *builder, const Acu__FunctionCounters *from)
{
	struct listing *listing = builder->listing;
	struct listed_function *function = &listing->functions[listing->function_count++];
	const Acu__Code *code =
		code_store_code(builder->report->code, from->binary, from->function);

	*function = (struct listed_function){ report_function(builder->report, from->function),
					      from->binary,
					      from->function,
					      code,
					      builder->instructions->len,
					      0 };
	add_instructions(builder, function, from);
	function->count = builder->instructions->len - function->first;
	keep_first(&listing->why_no_assembly, code ? code->why_no_assembly : NO_CODE);
	keep_first(&listing->why_no_lines, code ? code->why_no_lines : NO_CODE);
	builder->has_lines |= code && code->n_lines;
}

static void explain_absences(struct listing *listing, const struct kernel_view *view)
{
	const Acu__SourceCounters *counters = view->kernel->source_counters;
	const Acu__Settings *settings = view->session->settings;

	if (counters) {
		keep_first(&listing->why_no_counts, counters->why_no_counts);
		keep_first(&listing->why_no_samples, counters->why_no_samples);
	} else if (settings && (settings->count_instructions || settings->sample_warps)) {
		listing->why_no_counts = listing->why_no_samples =
			"not available on this back end or route";
	} else if (session_is_live(view->session)) {
		listing->why_no_counts = listing->why_no_samples =
			"they take replay, so profile without --live";
	} else {
		listing->why_no_counts = "not asked for; add --page source when profiling";
		listing->why_no_samples = "not asked for; add --warp-sampling-interval auto";
	}
	listing->why_no_accesses = listing->why_no_counts;
	if (counters && !counters->has_accesses)
		keep_first(&listing->why_no_accesses, "they were not counted");
}

struct listing *listing_create(const struct kernel_view *view, enum listing_extent extent)
{
	const Acu__SourceCounters *counters = view->kernel->source_counters;
	struct listing *listing = g_new0(struct listing, 1);
	size_t stall_count = 0;

	listing->owner = owner_of(view->function);
	explain_absences(listing, view);
	if (!counters)
		return listing;
	for (size_t i = 0; i < counters->n_functions; i++)
		stall_count += counters->functions[i]->n_sample_offsets;
	listing->stall_storage = g_new(struct stall_count, stall_count);
	listing->functions = g_new(struct listed_function, counters->n_functions);
	listing->interval_cycles = counters->interval_cycles;
	listing->dropped_samples = counters->dropped_samples;

	struct builder builder = {
		.listing = listing,
		.report = view->report,
		.instructions = g_array_new(false, false, sizeof(struct instruction)),
		.idle_allowance = extent == LISTING_WHOLE ? IDLE_INSTRUCTIONS_MAX : 0,
	};
	for (size_t i = 0; i < counters->n_functions; i++)
		add_function(&builder, counters->functions[i]);
	/* A toolkit's own functions never have any, which the user cannot change. */
	if (builder.has_lines)
		listing->why_no_lines = NULL;
	else if (listing->owner.name && listing->why_no_lines)
		listing->why_no_lines = "the library that it belongs to comes without them";
	listing->instruction_count = builder.instructions->len;
	listing->instructions = (struct instruction *)g_array_free(builder.instructions, false);
	return listing;
}

void listing_destroy(struct listing *listing)
{
	g_free(listing->functions);
	g_free(listing->instructions);
	g_free(listing->stall_storage);
	g_free(listing);
}

const char *listing_why_unsampled(const struct listing *listing)
{
	if (listing->why_no_samples || listing->total.samples)
		return listing->why_no_samples;
	if (listing->dropped_samples)
		return "every sample was dropped";
	return listing->interval_cycles > 1U << SAMPLING_EXPONENT_MIN
		       ? "it ended before the first sample; lower --warp-sampling-interval"
		       : "it ended before the first sample";
}

static GArray *create_stalls(void)
{
	return g_array_new(false, false, sizeof(struct stall_count));
}

static void add_stalls(GArray *sums, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->stall_count; i++) {
		const struct stall_count *stall = &instruction->stalls[i];
		struct stall_count *all = (struct stall_count *)sums->data;
		guint at = 0;

		while (at < sums->len && all[at].reason != stall->reason)
			at++;
		if (at < sums->len) {
			all[at].samples += stall->samples;
			all[at].not_issued_samples += stall->not_issued_samples;
		} else if (at < STALL_REASONS_MAX) {
			g_array_append_vals(sums, stall, 1);
		}
	}
}

static int compare_stalls(const void *first, const void *second)
{
	const struct stall_count *a = first, *b = second;

	return a->samples == b->samples ? strcmp(a->reason, b->reason)
					: DESCENDING(a->samples, b->samples);
}

GArray *listing_by_stall(const struct listing *listing)
{
	GArray *sums = create_stalls();

	for (size_t i = 0; i < listing->instruction_count; i++)
		add_stalls(sums, &listing->instructions[i]);
	g_array_sort(sums, compare_stalls);
	return sums;
}

GArray *instruction_stalls(const struct instruction *instruction)
{
	GArray *sums = create_stalls();

	add_stalls(sums, instruction);
	g_array_sort(sums, compare_stalls);
	return sums;
}

static void line_total_clear(void *data)
{
	struct line_total *total = data;

	g_array_unref(total->stalls);
	g_ptr_array_unref(total->instructions);
}

static int compare_places(const void *first, const void *second)
{
	const struct instruction *a = *(void *const *)first, *b = *(void *const *)second;

	if (!a->file || !b->file)
		return a->file || b->file ? !a->file - !b->file : DESCENDING(b, a);
	return a->file == b->file ? DESCENDING(b->line, a->line)
				  : DESCENDING(b->file->id, a->file->id);
}

static GArray *add_up_places(const struct listing *listing, bool only_lines)
{
	GArray *totals = g_array_new(false, false, sizeof(struct line_total));
	g_autoptr(GPtrArray) placed = g_ptr_array_new();

	g_array_set_clear_func(totals, line_total_clear);
	for (size_t i = 0; i < listing->instruction_count; i++)
		if (listing->instructions[i].file || !only_lines)
			g_ptr_array_add(placed, &listing->instructions[i]);
	/* GLib's sort is stable. */
	g_ptr_array_sort(placed, compare_places);
	for (guint i = 0; i < placed->len;) {
		const struct instruction *first = placed->pdata[i];
		struct line_total total = { first->file, first->line, .stalls = create_stalls(),
					    .instructions = g_ptr_array_new() };

		for (; i < placed->len && !compare_places(&first, &placed->pdata[i]); i++) {
			struct instruction *instruction = placed->pdata[i];

			code_counts_add(&total.counts, &instruction->counts);
			add_stalls(total.stalls, instruction);
			g_ptr_array_add(total.instructions, instruction);
		}
		g_array_sort(total.stalls, compare_stalls);
		g_array_append_val(totals, total);
	}
	return totals;
}

GArray *listing_by_line(const struct listing *listing)
{
	return add_up_places(listing, true);
}

GArray *listing_by_place(const struct listing *listing)
{
	return add_up_places(listing, false);
}

static int compare_opcodes(const void *first, const void *second)
{
	const struct opcode_total *a = first, *b = second;

	return a->counts.executed == b->counts.executed
		       ? strcmp(a->opcode, b->opcode)
		       : DESCENDING(a->counts.executed, b->counts.executed);
}

GArray *listing_by_opcode(const struct listing *listing)
{
	GArray *totals = g_array_new(false, false, sizeof(struct opcode_total));
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < listing->instruction_count; i++) {
		struct instruction *instruction = &listing->instructions[i];
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(places, instruction->opcode));

		if (!*instruction->opcode)
			continue;
		if (!number) {
			g_array_append_vals(
				totals, &(struct opcode_total){ .opcode = instruction->opcode }, 1);
			number = totals->len;
			g_hash_table_insert(places, instruction->opcode, GUINT_TO_POINTER(number));
		}
		code_counts_add(&g_array_index(totals, struct opcode_total, number - 1).counts,
				&instruction->counts);
	}
	g_array_sort(totals, compare_opcodes);
	return totals;
}

char *instruction_location(const struct instruction *instruction)
{
	if (!instruction->file)
		return g_strdup_printf("%s+0x%x", instruction->function->record->name,
				       instruction->offset);

	const char *slash = strrchr(instruction->file->path, '/');
	return g_strdup_printf("%s:%u", slash ? slash + 1 : instruction->file->path,
			       instruction->line);
}
