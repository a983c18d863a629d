#include "agent/cuda/driver/reason.h"

#include "proto/protocol.h"
#include "proto/support/macros.h"

#define REASON_TEXT(name, text) [REASON_##name] = (text),
#define WAITER_TEXT(name, text)                                                           \
	[REASON_##name] =                                                                 \
		text "; only timed, as its code polls memory, and counters would hang a " \
		     "wait for later work (if it has none, see --replay-mode rotate)",

const char *reason_text(enum reason reason)
{
	static const char *const texts[] = { REASONS(REASON_TEXT) };

	return texts[reason];
}

const char *reason_text_for_waiter(enum reason reason)
{
	static const char *const texts[] = { REASONS(WAITER_TEXT) };

	return texts[reason];
}
