#include "daemon/user/passes/skipped_repeats.h"

/* Starting the counters again costs about as much as this many launches in a slow pass. */
#define STRETCH_MIN 512

static const Acu__Launch *message_of(const struct kept_launch *kept)
{
	return kept->first.measurement.launch;
}

static bool follows(const struct kept_launch *kept, const struct kept_launch *earlier)
{
	return earlier->first.device == kept->first.device &&
	       message_of(earlier)->ordinal + 1 == message_of(kept)->ordinal;
}

int64_t skipped_repeats_saving_ns(const GPtrArray *launches)
{
	uint32_t shape_count = 0, stretch_length = 0;
	int64_t saving_ns = 0;

	for (guint i = 0; i < launches->len; i++) {
		const struct kept_launch *kept = launches->pdata[i];
		uint32_t shape = message_of(kept)->rotation;
		/* The agent numbers kernels and shapes as they first come. */
		bool is_known = shape && shape <= shape_count;

		stretch_length =
			is_known && follows(kept, launches->pdata[i - 1]) ? stretch_length + 1 : 0;
		if (stretch_length > STRETCH_MIN)
			saving_ns += SLOW_LAUNCH_NS * (kept->first.device->plan.passes - 1);
		shape_count = MAX(shape_count, shape);
	}
	return saving_ns;
}

static bool is_repeat(struct kept_launch *kept, struct repeats *repeats, unsigned spared)
{
	if (!kept->fast.plan || !merge_is_complete(&kept->fast) || !kept->fast.values ||
	    kept->missing_reason || kept->merge.why_stuck || !message_of(kept)->rotation ||
	    !message_of(kept)->ordinal)
		return false;
	kept->original =
		repeats_match(repeats, &kept->first, &kept->fast.fingerprint, &kept->is_original);
	return kept->original->launch_count > MAX(spared, 1);
}

/* Empties `stretch`, whose launches are neighbours on one device. */
static void end_stretch(GPtrArray *stretch, GHashTable *bounds)
{
	if (stretch->len >= STRETCH_MIN) {
		const struct kept_launch *first = stretch->pdata[0];
		const uint32_t pair[] = { message_of(first)->ordinal,
					  message_of(first)->ordinal + stretch->len };
		void *device = GUINT_TO_POINTER(first->first.device->id);

		if (!g_hash_table_contains(bounds, device))
			g_hash_table_insert(bounds, device,
					    g_array_new(false, false, sizeof(uint32_t)));
		g_array_append_vals(g_hash_table_lookup(bounds, device), pair, COUNT_OF(pair));
		for (guint i = 0; i < stretch->len; i++)
			kept_launch_skip(stretch->pdata[i]);
	}
	g_ptr_array_set_size(stretch, 0);
}

GHashTable *skipped_repeats_choose(const GPtrArray *launches, unsigned spared)
{
	GHashTable *bounds = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GPtrArray) stretch = g_ptr_array_new();
	struct repeats repeats;

	repeats_init(&repeats);
	/* The last is counted, as that brings in the timed ones before -c or _exit() ends the run.
	 */
	for (guint i = 0; i + 1 < launches->len; i++) {
		struct kept_launch *kept = launches->pdata[i];

		if (!is_repeat(kept, &repeats, spared))
			continue;
		if (stretch->len && !follows(kept, stretch->pdata[stretch->len - 1]))
			end_stretch(stretch, bounds);
		g_ptr_array_add(stretch, kept);
	}
	end_stretch(stretch, bounds);
	repeats_finish(&repeats);
	return bounds;
}
