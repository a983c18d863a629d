#include "agent/link/handshake.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/frame.h"
#include "proto/message.h"
#include "proto/support/clock.h"

void handshake_send(int fd, const ProtobufCMessage *message)
{
	size_t size;
	uint8_t *frame = frame_pack(message, &size);

	if (frame && send(fd, FRAME_GREETING, FRAME_GREETING_BYTES, MSG_NOSIGNAL) > 0)
		send(fd, frame, size, MSG_NOSIGNAL);
	free(frame);
}

static bool receive_all(int fd, uint8_t *bytes, size_t size, int64_t deadline)
{
	while (size) {
		ssize_t received = recv(fd, bytes, size, MSG_DONTWAIT);
		int64_t left_ms = (deadline - clock_now_ns()) / NS_PER_MS;

		if (received > 0) {
			bytes += received;
			size -= received;
		} else if (!received || errno != EAGAIN) {
			errno = ECONNRESET;
			return false;
		} else if (left_ms <= 0) {
			errno = ETIMEDOUT;
			return false;
		} else {
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)left_ms);
		}
	}
	return true;
}

void *handshake_receive(int fd, const ProtobufCMessageDescriptor *type, int64_t deadline)
{
	uint8_t head[FRAME_GREETING_BYTES + FRAME_HEADER_BYTES];
	void *message = NULL;

	if (!receive_all(fd, head, sizeof(head), deadline))
		return NULL;

	long size = memcmp(head, FRAME_GREETING, FRAME_GREETING_BYTES) != 0
			    ? -1
			    : frame_body_bytes(head + FRAME_GREETING_BYTES);
	uint8_t *body = size < 0 ? NULL : malloc(size + 1);
	if (!body || receive_all(fd, body, size, deadline)) {
		message = body ? message_unpack(type, body, size) : NULL;
		errno = EBADMSG;
	}
	free(body);
	return message;
}

bool handshake_is_hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}
