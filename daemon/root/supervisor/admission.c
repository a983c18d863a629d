#include "daemon/root/supervisor/admission.h"

#include <sys/socket.h>
#include <unistd.h>

#include "proto/frame.h"
#include "proto/message.h"
#include "session.pb-c.h"

#define FORBIDS "acud's configuration does not let this user "

Acu__Rights admission_rights(const struct config *config, const struct credentials *who)
{
	Acu__Rights rights = ACU__RIGHTS__INIT;
	bool may_profile = config_allows(config, RIGHT_PROFILE, who);

	if (!may_profile)
		rights.why_no_session = FORBIDS "profile";
	if (!may_profile || !config_allows(config, RIGHT_DEVICE_COUNTERS, who))
		rights.why_no_sampling = FORBIDS "read device-wide counters";
	if (!may_profile || !config_allows(config, RIGHT_CLOCKS, who))
		rights.why_no_clocks = FORBIDS "lock clocks";
	return rights;
}

static const char *verdict(const char *why_not)
{
	return *why_not ? "refused" : "granted";
}

void admission_log(const struct caller *caller)
{
	const Acu__Rights *rights = &caller->rights;

	caller_log(caller, "process %d connected; profile %s, device-counters %s, clocks %s",
		   caller->pid, verdict(rights->why_no_session), verdict(rights->why_no_sampling),
		   verdict(rights->why_no_clocks));
}

void admission_refuse(int client_fd, const char *why)
{
	g_autofree char *text = g_strdup_printf("acud cannot start a session: %s.", why);
	Acu__SessionMessage message = MESSAGE_WITH(ACU__SESSION_MESSAGE, REFUSAL, refusal, text);
	size_t size;
	uint8_t *frame = frame_pack(&message.base, &size);

	send(client_fd, FRAME_GREETING, FRAME_GREETING_BYTES, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (frame)
		send(client_fd, frame, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(frame);
	close(client_fd);
}
