#include "daemon/user/session/source_counters.h"

#include "proto/message.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void source_counters_finish(struct source_counters *source)
{
	g_clear_pointer(&source->entries, g_array_unref);
}

static bool adopt(struct source_outcome *outcome, const struct source_outcome *other)
{
	if (outcome->is_read || (!other->is_read && !other->missing_reason))
		return false;
	*outcome = *other;
	return other->is_read;
}

void source_counters_add(struct source_counters *source, const struct source_counters *other)
{
	bool takes_counts = adopt(&source->counts, &other->counts);
	bool takes_samples = adopt(&source->samples, &other->samples);

	if (takes_counts)
		source->has_accesses = other->has_accesses;
	if (takes_samples) {
		source->interval_cycles = other->interval_cycles;
		source->dropped_samples = other->dropped_samples;
	}
	for (guint i = 0; other->entries && i < other->entries->len; i++) {
		const struct source_entry *entry =
			&g_array_index(other->entries, struct source_entry, i);

		if (!source->entries)
			source->entries = g_array_new(false, false, sizeof(*entry));
		if (entry->is_sample ? takes_samples : takes_counts)
			g_array_append_vals(source->entries, entry, 1);
	}
}

void source_counters_explain(struct source_counters *source, const char *why)
{
	struct source_outcome *outcomes[] = { &source->counts, &source->samples };

	for (size_t i = 0; *why && i < G_N_ELEMENTS(outcomes); i++)
		if (!outcomes[i]->is_read && !outcomes[i]->missing_reason)
			outcomes[i]->missing_reason = g_intern_string(why);
}

static int compare_functions(const struct source_entry *a, const struct source_entry *b)
{
	return a->function != b->function ? COMPARE(a->function->id, b->function->id)
					  : COMPARE(a->binary, b->binary);
}

static int compare_entries(const void *first, const void *second)
{
	const struct source_entry *a = first, *b = second;
	int order = compare_functions(a, b);

	if (order)
		return order;
	return a->offset != b->offset ? COMPARE(a->offset, b->offset)
				      : COMPARE(a->counter, b->counter);
}

/* The row of this offset among rising ones, added if it is new. */
static size_t row_at(uint32_t *offsets, size_t *count, uint32_t offset)
{
	if (!*count || offsets[*count - 1] != offset)
		offsets[(*count)++] = offset;
	return *count - 1;
}

static void add_sample(Acu__FunctionCounters *counters, const struct source_entry *entry)
{
	size_t row = counters->n_sample_offsets;

	if (row && counters->sample_offsets[row - 1] == entry->offset &&
	    counters->stall_reasons[row - 1] == entry->counter)
		row--;
	counters->n_sample_offsets = row + 1;
	counters->sample_offsets[row] = entry->offset;
	counters->stall_reasons[row] = entry->counter;
	(entry->is_not_issued ? counters->not_issued_samples : counters->samples)[row] +=
		entry->value;
}

static void add_count(Acu__FunctionCounters *counters, const struct source_entry *entry)
{
	uint64_t *const columns[] = {
		[ACU__INSTRUCTION_COUNTER__EXECUTED] = counters->executed,
		[ACU__INSTRUCTION_COUNTER__THREAD_EXECUTED] = counters->thread_executed,
		[ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS] = counters->global_sectors,
		[ACU__INSTRUCTION_COUNTER__IDEAL_GLOBAL_SECTORS] = counters->ideal_global_sectors,
		[ACU__INSTRUCTION_COUNTER__SHARED_WAVEFRONTS] = counters->shared_wavefronts,
		[ACU__INSTRUCTION_COUNTER__IDEAL_SHARED_WAVEFRONTS] =
			counters->ideal_shared_wavefronts,
	};
	size_t row = entry->counter < ACU__INSTRUCTION_COUNTER__GLOBAL_SECTORS
			     ? row_at(counters->offsets, &counters->n_offsets, entry->offset)
			     : row_at(counters->access_offsets, &counters->n_access_offsets,
				      entry->offset);

	columns[entry->counter][row] += entry->value;
}

static void *take(GPtrArray *owned, size_t bytes)
{
	g_ptr_array_add(owned, g_malloc0(bytes));
	return owned->pdata[owned->len - 1];
}

static Acu__FunctionCounters *pack_function(const struct source_entry *entries, size_t count,
					    GPtrArray *owned)
{
	Acu__FunctionCounters *counters = take(owned, sizeof(*counters));
	uint32_t **narrow[] = { &counters->offsets,        &counters->access_offsets,
				&counters->sample_offsets, &counters->stall_reasons,
				&counters->samples,        &counters->not_issued_samples };
	uint64_t **wide[] = { &counters->executed,          &counters->thread_executed,
			      &counters->global_sectors,    &counters->ideal_global_sectors,
			      &counters->shared_wavefronts, &counters->ideal_shared_wavefronts };

	acu__function_counters__init(counters);
	counters->binary = entries->binary;
	counters->function = entries->function->id;
	for (size_t i = 0; i < G_N_ELEMENTS(narrow); i++)
		*narrow[i] = take(owned, count * sizeof(uint32_t));
	for (size_t i = 0; i < G_N_ELEMENTS(wide); i++)
		*wide[i] = take(owned, count * sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
		(entries[i].is_sample ? add_sample : add_count)(counters, &entries[i]);

	counters->n_executed = counters->n_thread_executed = counters->n_offsets;
	counters->n_global_sectors = counters->n_ideal_global_sectors = counters->n_access_offsets;
	counters->n_shared_wavefronts = counters->n_ideal_shared_wavefronts =
		counters->n_access_offsets;
	counters->n_stall_reasons = counters->n_samples = counters->n_not_issued_samples =
		counters->n_sample_offsets;
	return counters;
}

Acu__SourceCounters *source_counters_to_message(struct source_counters *source)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	Acu__SourceCounters message = ACU__SOURCE_COUNTERS__INIT;
	size_t count = source->entries ? source->entries->len : 0;

	if (count)
		g_array_sort(source->entries, compare_entries);
	for (size_t first = 0, end = 1; first < count; first = end++) {
		const struct source_entry *entries = (void *)source->entries->data;

		while (end < count && !compare_functions(&entries[first], &entries[end]))
			end++;
		g_ptr_array_add(functions, pack_function(&entries[first], end - first, owned));
	}
	message.n_functions = functions->len;
	message.functions = (Acu__FunctionCounters **)functions->pdata;
	message.why_no_counts = (char *)source->counts.missing_reason;
	message.why_no_samples = (char *)source->samples.missing_reason;
	message.has_accesses = source->has_accesses;
	message.interval_cycles = source->interval_cycles;
	message.dropped_samples = source->dropped_samples;
	return message_copy(&message.base);
}
