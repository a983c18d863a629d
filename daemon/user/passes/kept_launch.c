#include "daemon/user/passes/kept_launch.h"

#define WHY_UNFINISHED "the runs ended before every pass was collected"

static struct source_counters lost(const char *why)
{
	return (struct source_counters){ .counts.missing_reason = why,
					 .samples.missing_reason = why };
}

/* For source_counters_finish(). */
static struct source_counters kept_counters_read(const struct kept_counters *kept,
						 const struct spill *spill)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	const char *why = spill_read(spill, &kept->slot, bytes);
	struct source_counters source = kept->head;

	if (why)
		return lost(why);
	source.entries = g_array_new(false, false, sizeof(struct source_entry));
	g_array_append_vals(source.entries, bytes->data, bytes->len / sizeof(struct source_entry));
	return source;
}

/* A pass that finds no room is kept as a missing_reason. */
static void kept_counters_add(struct kept_counters *kept, struct spill *spill,
			      const struct source_counters *added)
{
	if (!added->entries || !added->entries->len) {
		source_counters_add(&kept->head, added);
		return;
	}

	struct source_counters source = kept_counters_read(kept, spill);
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	source_counters_add(&source, added);
	g_byte_array_append(bytes, (uint8_t *)source.entries->data,
			    source.entries->len * sizeof(struct source_entry));
	source_counters_finish(&source);

	const char *why = spill_write(spill, &kept->slot, bytes);
	kept->head = why ? lost(why) : source;
	if (why)
		spill_release(spill, &kept->slot);
}

struct kept_launch *kept_launch_create(const struct finished_launch *launch,
				       struct run_process *process, struct spill *spill)
{
	struct kept_launch *kept = g_new(struct kept_launch, 1);

	*kept = (struct kept_launch){ finished_launch_copy(launch), .process = process };
	merge_init(&kept->merge, launch->device, spill);
	return kept;
}

void kept_launch_destroy(void *data)
{
	struct kept_launch *kept = data;

	merge_finish(&kept->merge);
	if (kept->fast.plan)
		merge_finish(&kept->fast);
	g_clear_pointer(&kept->original, original_release);
	finished_launch_free_copy(&kept->first);
	g_free(kept);
}

void kept_launch_add_fast_pass(struct kept_launch *kept, const struct collected *collected)
{
	if (!kept->fast.plan)
		merge_init_fast(&kept->fast, kept->first.device, kept->merge.spill);
	merge_add(&kept->fast, collected);
}

void kept_launch_add(struct kept_launch *kept, const struct finished_launch *launch,
		     const struct collected *collected)
{
	const struct source_counters *source = launch->source, *own = &kept->source.head;

	/* A run may be made a second time. */
	if (source && !(source->counts.is_read && own->counts.is_read) &&
	    !(source->samples.is_read && own->samples.is_read))
		kept_counters_add(&kept->source, kept->merge.spill, source);
	if (kept->is_skipped)
		return;
	if (collected)
		merge_add(&kept->merge, collected);
	else if (*launch->measurement.missing_reason)
		kept->missing_reason = g_intern_string(launch->measurement.missing_reason);
}

void kept_launch_skip(struct kept_launch *kept)
{
	kept->is_skipped = true;
	spill_release(kept->merge.spill, &kept->merge.slot);
}

static const char *why_incomplete(const struct kept_launch *kept)
{
	if (kept->merge.why_stuck)
		return kept->merge.why_stuck;
	if (merge_is_complete(&kept->merge))
		return "";
	return kept->missing_reason ? kept->missing_reason : WHY_UNFINISHED;
}

void kept_launch_record(struct kept_launch *kept, struct recorder *recorder,
			const char *why_no_counts)
{
	struct finished_launch launch = kept->first;
	struct merge *merge = kept->is_skipped ? &kept->fast : &kept->merge;
	struct source_counters source = kept_counters_read(&kept->source, merge->spill);
	g_autofree bool *is_borrowed =
		kept->is_skipped
			? original_lend(kept->original, &launch, &merge->fingerprint, merge->values)
			: NULL;

	launch.measurement.counters = merge_values(merge);
	launch.measurement.is_borrowed = is_borrowed;
	launch.measurement.missing_reason =
		kept->is_skipped ? kept->original->missing_reason : why_incomplete(kept);
	if (launch.measurement.counters)
		launch.passes = merge->passes;
	if (kept->is_original)
		original_keep(kept->original, &launch, merge->values,
			      recorder_id_of(recorder, &launch));
	if (why_no_counts && !source.counts.is_read)
		source.counts.missing_reason = why_no_counts;
	if (kept->is_skipped)
		source_counters_explain(&source, WHY_SKIPS_SOURCE);
	launch.source = &source;
	recorder_kernel(recorder, &launch);
	source_counters_finish(&source);
}
