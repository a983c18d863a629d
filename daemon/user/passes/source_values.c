#include "daemon/user/passes/source_values.h"

static bool learn_stall_counters(struct source_ids *key, const Acu__SourceValues *values,
				 struct recorder *recorder)
{
	for (size_t i = 0; i < values->n_stall_counters; i++) {
		const Acu__StallCounter *counter = values->stall_counters[i];

		if (counter->id >= STALL_COUNTERS_MAX)
			return false;
		key->stall_counters[counter->id] =
			(struct stall_counter){ true, counter->is_not_issued,
						recorder_stall_reason(recorder, counter->reason) };
	}
	return true;
}

static bool add_entry(struct source_counters *source, const Acu__SourceValues *values, size_t index,
		      const struct source_ids *key)
{
	struct source_entry entry = { values->binaries[index], values->offsets[index],
				      .is_sample = values->pass == ACU__SOURCE_PASS__SAMPLE_WARPS,
				      .counter = values->counters[index],
				      .value = values->values[index] };

	if (values->functions[index] >= key->functions->len)
		return false;
	entry.function = key->functions->pdata[values->functions[index]];
	if (entry.is_sample) {
		if (entry.counter >= STALL_COUNTERS_MAX ||
		    !key->stall_counters[entry.counter].is_known)
			return false;
		entry.is_not_issued = key->stall_counters[entry.counter].is_not_issued;
		entry.counter = key->stall_counters[entry.counter].reason;
	} else if (entry.counter > ACU__INSTRUCTION_COUNTER__IDEAL_SHARED_WAVEFRONTS) {
		return false;
	}
	g_array_append_val(source->entries, entry);
	return true;
}

bool source_values_read(struct source_counters *source, const Acu__SourceValues *values,
			struct source_ids *key, struct recorder *recorder)
{
	size_t count = values->n_values;
	bool has_failed = *values->missing_reason;

	*source = (struct source_counters){ .entries = g_array_new(false, false,
								   sizeof(struct source_entry)),
					    .has_accesses = values->has_accesses,
					    .interval_cycles = values->interval_cycles,
					    .dropped_samples = values->dropped_samples };
	*(values->pass == ACU__SOURCE_PASS__SAMPLE_WARPS ? &source->samples : &source->counts) =
		(struct source_outcome){ !has_failed,
					 has_failed ? g_intern_string(values->missing_reason)
						    : NULL,
					 has_failed };
	if (count > SOURCE_VALUES_MAX || values->n_binaries != count ||
	    values->n_functions != count || values->n_offsets != count ||
	    values->n_counters != count || !learn_stall_counters(key, values, recorder))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!add_entry(source, values, i, key))
			return false;
	return true;
}
