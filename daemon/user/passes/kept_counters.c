#include "daemon/user/passes/kept_counters.h"

static struct tally lost(const char *why)
{
	return (struct tally){ .counts.missing_reason = why, .samples.missing_reason = why };
}

struct tally kept_tally_read(const struct kept_tally *kept, const struct spill *spill)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	const char *why = spill_read(spill, &kept->slot, bytes);
	struct tally tally = kept->head;

	if (why)
		return lost(why);
	tally.entries = g_array_new(false, false, sizeof(struct tally_entry));
	g_array_append_vals(tally.entries, bytes->data, bytes->len / sizeof(struct tally_entry));
	return tally;
}

void kept_tally_add(struct kept_tally *kept, struct spill *spill, const struct tally *added)
{
	if (!added->entries || !added->entries->len) {
		tally_add(&kept->head, added);
		return;
	}

	struct tally tally = kept_tally_read(kept, spill);
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	tally_add(&tally, added);
	g_byte_array_append(bytes, (uint8_t *)tally.entries->data,
			    tally.entries->len * sizeof(struct tally_entry));
	tally_finish(&tally);

	const char *why = spill_write(spill, &kept->slot, bytes);
	kept->head = why ? lost(why) : tally;
	if (why)
		spill_release(spill, &kept->slot);
}
