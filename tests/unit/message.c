#include "proto/message.h"

#include <criterion/criterion.h>

#include "report.pb-c.h"

Test(message, a_field_numbered_zero_is_refused_at_any_depth)
{
	/* A record, its kernel, and one of the kernel's absences. Each tag is padded to two bytes.
	 */
	uint8_t outer[] = { 0x80, 0x00, 7 };
	uint8_t inner[] = { 0x2a, 5, 0x5a, 3, 0x80, 0x00, 7 };

	cr_assert_null(message_unpack(&acu__record__descriptor, outer, sizeof(outer)));
	cr_assert_null(message_unpack(&acu__record__descriptor, inner, sizeof(inner)));

	inner[5] = 0x10;
	Acu__Record *record = message_unpack(&acu__record__descriptor, inner, sizeof(inner));
	cr_assert(record && record->kernel->absences[0]->base.n_unknown_fields == 1);
	message_free(record);
}
