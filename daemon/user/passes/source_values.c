#include "daemon/user/passes/source_values.h"

static bool learn_stall_counters(struct reading_key *key, const Acu__SourceValues *readings,
				 struct recorder *recorder)
{
	for (size_t i = 0; i < readings->n_stall_counters; i++) {
		const Acu__StallCounter *counter = readings->stall_counters[i];

		if (counter->id >= STALL_COUNTERS_MAX)
			return false;
		key->stall_counters[counter->id] =
			(struct stall_counter){ true, counter->is_not_issued,
						recorder_stall_reason(recorder, counter->reason) };
	}
	return true;
}

static bool add_entry(struct tally *tally, const Acu__SourceValues *readings, size_t index,
		      const struct reading_key *key)
{
	struct tally_entry entry = { readings->binaries[index], readings->offsets[index],
				     .is_sample = readings->pass == ACU__SOURCE_PASS__SAMPLE_WARPS,
				     .counter = readings->counters[index],
				     .value = readings->values[index] };

	if (readings->functions[index] >= key->functions->len)
		return false;
	entry.function = key->functions->pdata[readings->functions[index]];
	if (entry.is_sample) {
		if (entry.counter >= STALL_COUNTERS_MAX ||
		    !key->stall_counters[entry.counter].is_known)
			return false;
		entry.is_not_issued = key->stall_counters[entry.counter].is_not_issued;
		entry.counter = key->stall_counters[entry.counter].reason;
	} else if (entry.counter > ACU__INSTRUCTION_COUNTER__IDEAL_SHARED_WAVEFRONTS) {
		return false;
	}
	g_array_append_val(tally->entries, entry);
	return true;
}

bool readings_to_tally(struct tally *tally, const Acu__SourceValues *readings,
		       struct reading_key *key, struct recorder *recorder)
{
	size_t count = readings->n_values;
	bool has_failed = *readings->missing_reason;

	*tally = (struct tally){ .entries = g_array_new(false, false, sizeof(struct tally_entry)),
				 .has_accesses = readings->has_accesses,
				 .interval_cycles = readings->interval_cycles,
				 .dropped_samples = readings->dropped_samples };
	*(readings->pass == ACU__SOURCE_PASS__SAMPLE_WARPS ? &tally->samples : &tally->counts) =
		(struct tally_outcome){ !has_failed,
					has_failed ? g_intern_string(readings->missing_reason)
						   : NULL,
					has_failed };
	if (count > SOURCE_VALUES_MAX || readings->n_binaries != count ||
	    readings->n_functions != count || readings->n_offsets != count ||
	    readings->n_counters != count || !learn_stall_counters(key, readings, recorder))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!add_entry(tally, readings, i, key))
			return false;
	return true;
}
