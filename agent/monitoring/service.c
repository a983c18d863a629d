#include "agent/monitoring/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/monitoring/voice.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/clock.h"
#include "session.pb-c.h"

#define NOT_COUNTED "Dispatches are not counted: "
#define GARBLED "acud's answer makes no sense"
/* The program may close the descriptor during a wait. */
#define WAIT_SLICE_MS 100

static int connection = -1;
static struct stat identity;
static const char *failure = "";

static bool fail_as(const char *why)
{
	failure = why;
	return false;
}

/* Once the program has closed it, its number may belong to one of the program's files. */
static bool has_connection(void)
{
	struct stat status;

	return !fstat(connection, &status) && status.st_dev == identity.st_dev &&
	       status.st_ino == identity.st_ino;
}

static bool transfer(bool is_sending, uint8_t *bytes, size_t size, int64_t deadline)
{
	struct pollfd ready = { .fd = connection, .events = is_sending ? POLLOUT : POLLIN };

	while (size) {
		if (!has_connection())
			return fail_as("the program has closed the connection to acud");

		ssize_t moved = is_sending
					? send(connection, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
					: recv(connection, bytes, size, MSG_DONTWAIT);
		if (moved > 0) {
			bytes += moved;
			size -= moved;
		} else if (!moved || (errno != EAGAIN && errno != EINTR)) {
			return fail_as("acud has gone away");
		} else if (clock_now_ns() >= deadline) {
			return fail_as("acud does not answer");
		} else {
			poll(&ready, 1, WAIT_SLICE_MS);
		}
	}
	return true;
}

bool service_send(const ProtobufCMessage *message, int64_t deadline)
{
	size_t size;
	uint8_t *frame = frame_pack(message, &size);
	bool is_sent = frame ? transfer(true, frame, size, deadline) : fail_as("memory is short");

	free(frame);
	return is_sent;
}

void *service_receive(const ProtobufCMessageDescriptor *type, int64_t deadline)
{
	uint8_t header[FRAME_HEADER_BYTES];
	void *message = NULL;

	if (!transfer(false, header, sizeof(header), deadline))
		return NULL;

	long size = frame_body_bytes(header);
	uint8_t *body = size < 0 ? NULL : malloc(size + 1);
	failure = GARBLED;
	if (body && transfer(false, body, size, deadline))
		message = message_unpack(type, body, size);
	free(body);
	return message;
}

void service_close(void)
{
	int fd = has_connection() ? connection : -1;

	connection = -1;
	if (fd >= 0)
		close(fd);
}

const char *service_failure(void)
{
	return failure;
}

/* A program that was started without a standard stream would take the socket for it. */
static int move_above_standard_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), number = errno;
	close(fd);
	return moved < 0 ? -number : moved;
}

static bool open_connection(void)
{
	const char *path = service_socket_path();
	uid_t server;

	if (!path) {
		voice_warn(NOT_COUNTED SOCKET_VARIABLE " asks for no service.");
		return false;
	}

	int fd = move_above_standard_streams(service_socket_connect(path, SERVICE_WAIT_SECONDS));
	if (fd < 0) {
		voice_warn(NOT_COUNTED "acud cannot be reached at %s: %s.", path, strerror(-fd));
		return false;
	}
	fstat(fd, &identity);
	connection = fd;
	if (service_socket_is_trusted(fd, &server))
		return true;
	voice_warn(NOT_COUNTED STRANGER_FORMAT ".", path, server);
	return false;
}

static Acu__SessionMessage *ask_for_counting(int64_t deadline)
{
	Acu__CountingRequest request = ACU__COUNTING_REQUEST__INIT;
	Acu__ClientMessage message =
		MESSAGE_WITH(ACU__CLIENT_MESSAGE, COUNTING, counting, &request);
	uint8_t greeting[FRAME_GREETING_BYTES];

	request.protocol = PROTOCOL_VERSION;
	request.program = program_invocation_name;
	/* A full service hangs up at once, but leaves its reason to be read. */
	if (transfer(true, (uint8_t *)FRAME_GREETING, FRAME_GREETING_BYTES, deadline))
		service_send(&message.base, deadline);
	if (!transfer(false, greeting, sizeof(greeting), deadline))
		return NULL;
	failure = GARBLED;
	if (memcmp(greeting, FRAME_GREETING, sizeof(greeting)) != 0)
		return NULL;
	return service_receive(&acu__session_message__descriptor, deadline);
}

static bool is_granted(int64_t deadline)
{
	Acu__SessionMessage *answer = ask_for_counting(deadline);
	bool is_grant = answer && answer->kind_case == ACU__SESSION_MESSAGE__KIND_GRANT;

	if (answer && answer->kind_case == ACU__SESSION_MESSAGE__KIND_REFUSAL)
		voice_warn(NOT_COUNTED "%s", answer->refusal);
	else if (!is_grant)
		voice_warn(NOT_COUNTED "%s.", answer ? GARBLED : failure);
	message_free(answer);
	return is_grant;
}

bool service_connect(int64_t deadline)
{
	if (open_connection() && is_granted(deadline))
		return true;
	service_close();
	return false;
}
