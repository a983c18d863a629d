#include "daemon/user/passes/kept_counters.h"

static struct source_counters lost(const char *why)
{
	return (struct source_counters){ .counts.missing_reason = why,
					 .samples.missing_reason = why };
}

struct source_counters kept_counters_read(const struct kept_counters *kept,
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

void kept_counters_add(struct kept_counters *kept, struct spill *spill,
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
