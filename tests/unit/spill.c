#include "daemon/user/passes/spill.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/resource.h>

#define SLOT_BYTES (1UL << 20)

static GByteArray *filled_with(uint8_t byte)
{
	GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), SLOT_BYTES);

	memset(bytes->data, byte, bytes->len);
	return bytes;
}

static void assert_holds(const struct spill *spill, const struct spill_slot *slot,
			 const GByteArray *expected)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	cr_assert_null(spill_read(spill, slot, bytes));
	cr_assert_eq(bytes->len, expected->len);
	cr_assert_eq(memcmp(bytes->data, expected->data, bytes->len), 0);
}

Test(spill, room_is_limited_and_used_again)
{
	struct spill *spill = spill_create(2 * SLOT_BYTES);
	g_autoptr(GByteArray) ones = filled_with(1);
	g_autoptr(GByteArray) twos = filled_with(2);
	struct spill_slot slots[3] = { 0 };

	cr_assert_null(spill_write(spill, &slots[0], ones));
	cr_assert_null(spill_write(spill, &slots[1], twos));
	cr_assert_null(spill_write(spill, &slots[1], ones));
	cr_assert_not_null(strstr(spill_write(spill, &slots[2], twos), "fill the limit"));
	spill_release(spill, &slots[0]);
	cr_assert_null(spill_write(spill, &slots[2], twos));
	assert_holds(spill, &slots[1], ones);
	assert_holds(spill, &slots[2], twos);
	spill_destroy(spill);
}

Test(spill, a_failed_write_names_its_cause_and_spoils_no_other_slot)
{
	struct spill *spill = spill_create(SPILL_MAX_BYTES);
	g_autoptr(GByteArray) ones = filled_with(1);
	struct spill_slot slots[2] = { 0 };

	signal(SIGXFSZ, SIG_IGN);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ SLOT_BYTES + 1, SLOT_BYTES + 1 }),
		     0);
	cr_assert_null(spill_write(spill, &slots[0], ones));
	cr_assert_not_null(strstr(spill_write(spill, &slots[1], ones), "File too large"));
	assert_holds(spill, &slots[0], ones);
	spill_destroy(spill);
}
