#include "agent/link/service.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/link/handshake.h"
#include "agent/link/transport.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/macros.h"
#include "session.pb-c.h"

PRINTF_LIKE(2) static bool complain(char *complaint, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(complaint, SERVICE_COMPLAINT_BYTES, format, arguments);
	va_end(arguments);
	return false;
}

static bool follow(const Acu__SessionMessage *answer, int fd, int64_t deadline, char *complaint)
{
	if (answer->kind_case == ACU__SESSION_MESSAGE__KIND_REFUSAL)
		return complain(complaint, "%s", answer->refusal);
	if (answer->kind_case != ACU__SESSION_MESSAGE__KIND_GRANT)
		return complain(complaint, TRANSPORT_GARBLED ".");
	return transport_connect(answer->grant->agent_socket, fd, deadline) ||
	       complain(complaint, "%s.", transport_failure());
}

static bool ask_for_worker(int fd, int64_t deadline, char *complaint)
{
	Acu__CountingRequest request = ACU__COUNTING_REQUEST__INIT;
	Acu__ClientMessage message =
		MESSAGE_WITH(ACU__CLIENT_MESSAGE, COUNTING, counting, &request);

	request.protocol = PROTOCOL_VERSION;
	request.program = program_invocation_name;
	/* A full service hangs up at once, but leaves its reason to be read. */
	handshake_send(fd, &message.base);

	Acu__SessionMessage *answer =
		handshake_receive(fd, &acu__session_message__descriptor, deadline);
	if (!answer && errno == EBADMSG)
		return complain(complaint, TRANSPORT_GARBLED ".");
	if (!answer)
		return complain(complaint, "%s.",
				errno == ETIMEDOUT ? TRANSPORT_SILENT : TRANSPORT_GONE);

	bool is_connected = follow(answer, fd, deadline, complaint);
	message_free(answer);
	return is_connected;
}

int service_connect(const char *path, int64_t deadline, char complaint[SERVICE_COMPLAINT_BYTES])
{
	int fd = service_socket_connect(path, SERVICE_WAIT_SECONDS);
	uid_t server;

	if (fd < 0) {
		complain(complaint, "acud cannot be reached at %s: %s.", path, strerror(-fd));
		return -1;
	}
	if (!service_socket_is_trusted(fd, &server))
		complain(complaint, STRANGER_FORMAT ".", path, server);
	else if (ask_for_worker(fd, deadline, complaint))
		return fd;
	close(fd);
	return -1;
}
