#include "agent/link/handshake.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.pb-c.h"
#include "agent/link/transport.h"
#include "proto/fd_passing.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/support/clock.h"
#include "proto/support/job.h"
#include "session.pb-c.h"

#define complain(...) (void)snprintf(complaint, HANDSHAKE_COMPLAINT_BYTES, __VA_ARGS__)

static void send_message(int fd, const ProtobufCMessage *message)
{
	size_t size;
	uint8_t *frame = frame_pack(message, &size);

	if (frame && send(fd, FRAME_GREETING, FRAME_GREETING_BYTES, MSG_NOSIGNAL) > 0)
		send(fd, frame, size, MSG_NOSIGNAL);
	free(frame);
}

int handshake_with_worker(const char *path)
{
	int fd = service_socket_connect(path, 0);

	if (fd < 0)
		return fd;

	bool is_connected = transport_connect(path, fd, TRANSPORT_NO_DEADLINE);
	Acu__AgentMessage why = MESSAGE_WITH(ACU__AGENT_MESSAGE, WHY_UNPROFILED, why_unprofiled,
					     (char *)transport_failure());
	if (!is_connected) {
		transport_close();
		send_message(fd, &why.base);
	}
	close(fd);
	return is_connected ? 0 : -ECONNABORTED;
}

/* Returns why not, or NULL. */
static const char *receive_all(int fd, uint8_t *bytes, size_t size, int64_t deadline,
			       struct passed_fds *passed)
{
	while (size) {
		ssize_t received = fd_passing_receive(fd, bytes, size, MSG_DONTWAIT, passed);
		int64_t left_ms = (deadline - clock_now_ns()) / NS_PER_MS;

		if (received > 0) {
			bytes += received;
			size -= received;
		} else if (!received || errno != EAGAIN) {
			return TRANSPORT_GONE;
		} else if (left_ms <= 0) {
			return TRANSPORT_SILENT;
		} else {
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)left_ms);
		}
	}
	return NULL;
}

/* For message_free(). NULL with a reason, or without one if the answer is malformed. */
static Acu__SessionMessage *receive_answer(int fd, int64_t deadline, struct passed_fds *passed,
					   const char **why)
{
	uint8_t head[FRAME_GREETING_BYTES + FRAME_HEADER_BYTES];
	Acu__SessionMessage *answer = NULL;

	*why = receive_all(fd, head, sizeof(head), deadline, passed);
	if (*why || memcmp(head, FRAME_GREETING, FRAME_GREETING_BYTES) != 0)
		return NULL;

	long size = frame_body_bytes(head + FRAME_GREETING_BYTES);
	uint8_t *body = size < 0 ? NULL : malloc(size + 1);
	if (body && !(*why = receive_all(fd, body, size, deadline, passed)))
		answer = message_unpack(&acu__session_message__descriptor, body, size);
	free(body);
	return answer;
}

/* A container that was given only the service's socket reaches the worker's through a descriptor.
 */
static bool connect_to_worker(const char *path, const struct passed_fds *passed, int fd,
			      int64_t deadline)
{
	char link[sizeof("/proc/thread-self/fd/2147483647")];

	if (!passed->count || !access(path, W_OK))
		return transport_connect(path, fd, deadline);
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", passed->fds[0]);
	return transport_connect(link, fd, deadline);
}

static void ask_for_worker(int fd, int64_t deadline, char *complaint)
{
	Acu__CountingRequest request = ACU__COUNTING_REQUEST__INIT;
	Acu__ClientMessage message =
		MESSAGE_WITH(ACU__CLIENT_MESSAGE, COUNTING, counting, &request);
	struct passed_fds passed = { .count = 0 };
	const char *why;
	struct job job;

	request.protocol = PROTOCOL_VERSION;
	request.program = program_invocation_name;
	request.job = job_find(&job, environ);
	/* A full service hangs up at once, but leaves its reason to be read. */
	send_message(fd, &message.base);

	Acu__SessionMessage *answer = receive_answer(fd, deadline, &passed, &why);
	if (answer && answer->kind_case == ACU__SESSION_MESSAGE__KIND_REFUSAL)
		complain("%s", *answer->refusal ? answer->refusal : TRANSPORT_GARBLED ".");
	else if (!answer || answer->kind_case != ACU__SESSION_MESSAGE__KIND_GRANT)
		complain("%s.", why ? why : TRANSPORT_GARBLED);
	else if (!connect_to_worker(answer->grant->agent_socket, &passed, fd, deadline))
		complain("%s.", transport_failure());
	passed_fds_close(&passed);
	message_free(answer);
}

int handshake_with_service(const char *path, int64_t deadline,
			   char complaint[HANDSHAKE_COMPLAINT_BYTES])
{
	uid_t server;
	int fd = service_socket_connect_trusted(path, SERVICE_WAIT_SECONDS, &server);

	*complaint = '\0';
	if (fd == -EKEYREJECTED)
		complain(STRANGER_FORMAT ".", path, server);
	else if (fd < 0)
		complain("acud cannot be reached at %s: %s.", path, strerror(-fd));
	else
		ask_for_worker(fd, deadline, complaint);
	if (!*complaint)
		return fd;
	transport_close();
	if (fd >= 0)
		close(fd);
	return -1;
}
