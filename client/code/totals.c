#include "client/code/totals.h"

/* Hardware has some twenty. The limit keeps a crafted report from taking quadratic time. */
#define STALL_REASONS_MAX 256

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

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

GArray *totals_by_stall(const struct listing *listing)
{
	GArray *sums = create_stalls();

	for (size_t i = 0; i < listing->instruction_count; i++)
		add_stalls(sums, &listing->instructions[i]);
	g_array_sort(sums, compare_stalls);
	return sums;
}

GArray *totals_of_stalls(const struct instruction *instruction)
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

	return a->file == b->file ? DESCENDING(b->line, a->line)
				  : DESCENDING(b->file->id, a->file->id);
}

GArray *totals_by_line(const struct listing *listing)
{
	GArray *totals = g_array_new(false, false, sizeof(struct line_total));
	g_autoptr(GPtrArray) placed = g_ptr_array_new();

	g_array_set_clear_func(totals, line_total_clear);
	for (size_t i = 0; i < listing->instruction_count; i++)
		if (listing->instructions[i].file)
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

static int compare_opcodes(const void *first, const void *second)
{
	const struct opcode_total *a = first, *b = second;

	return a->counts.executed == b->counts.executed
		       ? strcmp(a->opcode, b->opcode)
		       : DESCENDING(a->counts.executed, b->counts.executed);
}

GArray *totals_by_opcode(const struct listing *listing)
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
