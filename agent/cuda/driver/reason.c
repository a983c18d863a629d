#include "agent/cuda/driver/reason.h"

#include "proto/protocol.h"
#include "proto/support/macros.h"

#define REASON_TEXT(name, text) [REASON_##name] = (text),

const char *reason_text(enum reason reason)
{
	static const char *const texts[] = { REASONS(REASON_TEXT) };

	return texts[reason];
}
