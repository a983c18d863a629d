#include "daemon/user/worker/permission.h"

#include "proto/protocol.h"
#include "proto/support/failure.h"

static bool speaks_our_protocol(uint32_t protocol, GError **error)
{
	return protocol == PROTOCOL_VERSION ||
	       fail(error, "acu speaks protocol %u and acud speaks %d; install them together.",
		    protocol, PROTOCOL_VERSION);
}

bool permission_check(const Acu__Rights *rights, const Acu__ClientMessage *message, GError **error)
{
	const char *why_not = rights->why_no_session;
	uint32_t protocol = PROTOCOL_VERSION;

	switch (message->kind_case) {
	case ACU__CLIENT_MESSAGE__KIND__NOT_SET:
		return fail(error,
			    "acud speaks protocol %d, which lacks this request; install acu and "
			    "acud together.",
			    PROTOCOL_VERSION);
	case ACU__CLIENT_MESSAGE__KIND_STATUS:
		return speaks_our_protocol(message->status->protocol, error);
	case ACU__CLIENT_MESSAGE__KIND_DOCTOR:
		return speaks_our_protocol(message->doctor->protocol, error);
	case ACU__CLIENT_MESSAGE__KIND_REQUEST:
		protocol = message->request->protocol;
		break;
	case ACU__CLIENT_MESSAGE__KIND_QUERY:
		protocol = message->query->protocol;
		break;
	case ACU__CLIENT_MESSAGE__KIND_DRY_RUN:
		if (message->dry_run->request)
			protocol = message->dry_run->request->protocol;
		break;
	case ACU__CLIENT_MESSAGE__KIND_CLOCK_RESET:
		protocol = message->clock_reset->protocol;
		break;
	case ACU__CLIENT_MESSAGE__KIND_COUNTING:
		protocol = message->counting->protocol;
		break;
	default:
		break;
	}
	return speaks_our_protocol(protocol, error) && (!*why_not || fail(error, "%s.", why_not));
}
