#include "proto/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/frame.h"
#include "proto/message.h"
#include "proto/protocol.h"

/* libevent's own buffers read 4 KiB at a time, too little for counter data. */
#define READ_BYTES (512 << 10)
#define WRITE_BYTES (128 << 10)

struct channel {
	int fd;
	struct event *readable;
	struct event *writable;
	GByteArray *input;
	struct channel_limits limits;
	struct evbuffer *output;
	struct passed_fds attached;
	/* NULL unless descriptors are accepted. */
	struct passed_fds *received;
	/* Or -1; see channel_go_on_in_file(). */
	int file;
	off_t file_offset;
	bool greeted;
	const struct channel_handlers *handlers;
	void *owner;
};

static void end(struct channel *channel, int error)
{
	event_del(channel->readable);
	channel->handlers->on_end(channel->owner, error);
}

/* Returns the bytes consumed, 0 if more must arrive first, or a negative errno. */
static long take_frame(struct channel *channel, const uint8_t *bytes, size_t size)
{
	if (!channel->greeted) {
		if (size < FRAME_GREETING_BYTES)
			return 0;
		channel->greeted = !memcmp(bytes, FRAME_GREETING, FRAME_GREETING_BYTES);
		return channel->greeted ? FRAME_GREETING_BYTES : -EPROTO;
	}
	if (size < FRAME_HEADER_BYTES)
		return 0;

	long body = frame_body_bytes(bytes);
	if (body < 0)
		return body;
	if ((size_t)body > channel->limits.message_bytes)
		return -EMSGSIZE;
	if (size - FRAME_HEADER_BYTES < (size_t)body)
		return 0;

	void *message =
		message_unpack(channel->handlers->incoming, bytes + FRAME_HEADER_BYTES, body);
	int error = message ? channel->handlers->on_message(channel->owner, message) : -EBADMSG;
	message_free(message);
	return error ? error : FRAME_HEADER_BYTES + body;
}

static ssize_t receive(struct channel *channel, uint8_t *bytes, size_t size)
{
	ssize_t count = channel->received
				? fd_passing_receive(channel->fd, bytes, size, 0, channel->received)
				: recv(channel->fd, bytes, size, 0);

	if (channel->file < 0 || count > 0 || (count < 0 && errno != ECONNRESET))
		return count;
	count = pread(channel->file, bytes, size, channel->file_offset);
	channel->file_offset += MAX(count, 0);
	return count;
}

static void on_readable(int fd, short events, void *data)
{
	struct channel *channel = data;
	GByteArray *input = channel->input;
	size_t held = input->len;
	(void)fd, (void)events;

	g_byte_array_set_size(input, held + channel->limits.turn_bytes);
	ssize_t received = receive(channel, input->data + held, channel->limits.turn_bytes);
	int error = received < 0 ? errno : 0;
	g_byte_array_set_size(input, held + MAX(received, 0));
	if (error == EAGAIN || error == EINTR)
		return;
	if (received <= 0) {
		end(channel, error == ECONNRESET ? 0 : -error);
		return;
	}

	size_t used = 0;
	long taken;
	while ((taken = take_frame(channel, input->data + used, input->len - used)) > 0)
		used += taken;
	g_byte_array_remove_range(input, 0, used);
	if (taken < 0)
		end(channel, (int)taken);
}

static void on_writable(int fd, short events, void *data)
{
	struct channel *channel = data;
	(void)events;

	size_t size = MIN(evbuffer_get_length(channel->output), WRITE_BYTES);
	ssize_t sent = fd_passing_send(fd, evbuffer_pullup(channel->output, (ssize_t)size), size,
				       &channel->attached);

	/* What the peer sent before it left is still worth reading, so only reads end a channel. */
	if (sent >= 0 || (errno != EAGAIN && errno != EINTR))
		evbuffer_drain(channel->output, sent >= 0 ? (size_t)sent : SIZE_MAX);
	if (!evbuffer_get_length(channel->output))
		event_del(channel->writable);
}

static void queue(struct channel *channel, const void *bytes, size_t size)
{
	evbuffer_add(channel->output, bytes, size);
	event_add(channel->writable, NULL);
}

struct channel *channel_create(struct event_base *loop, int fd,
			       const struct channel_handlers *handlers, void *owner)
{
	struct channel *channel = g_new(struct channel, 1);

	*channel = (struct channel){
		.fd = fd,
		.readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, channel),
		.writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, on_writable, channel),
		.input = g_byte_array_new(),
		.limits = { READ_BYTES, MESSAGE_MAX_BYTES },
		.output = evbuffer_new(),
		.file = -1,
		.handlers = handlers,
		.owner = owner,
	};
	evutil_make_socket_nonblocking(fd);
	event_add(channel->readable, NULL);
	queue(channel, FRAME_GREETING, FRAME_GREETING_BYTES);
	return channel;
}

int channel_send(struct channel *channel, const ProtobufCMessage *message)
{
	size_t size;
	uint8_t *frame = channel ? frame_pack(message, &size) : NULL;

	if (!frame)
		return channel ? -EMSGSIZE : 0;
	queue(channel, frame, size);
	free(frame);
	return 0;
}

void channel_attach(struct channel *channel, struct passed_fds passed)
{
	passed_fds_close(&channel->attached);
	channel->attached = passed;
}

void channel_accept_descriptors(struct channel *channel, struct passed_fds *passed)
{
	channel->received = passed;
}

void channel_go_on_in_file(struct channel *channel, int file)
{
	channel->file = file;
}

void channel_write_unsent(struct channel *channel, int file)
{
	while (evbuffer_get_length(channel->output) && evbuffer_write(channel->output, file) > 0)
		continue;
}

void channel_set_handlers(struct channel *channel, const struct channel_handlers *handlers,
			  void *owner)
{
	channel->handlers = handlers;
	channel->owner = owner;
}

size_t channel_unsent_bytes(const struct channel *channel)
{
	return evbuffer_get_length(channel->output);
}

void channel_set_limits(struct channel *channel, struct channel_limits limits)
{
	channel->limits = limits;
}

void channel_set_reading(struct channel *channel, bool is_reading)
{
	if (is_reading)
		event_add(channel->readable, NULL);
	else
		event_del(channel->readable);
}

void channel_destroy(struct channel *channel)
{
	if (!channel)
		return;
	event_free(channel->readable);
	event_free(channel->writable);
	g_byte_array_unref(channel->input);
	evbuffer_free(channel->output);
	passed_fds_close(&channel->attached);
	if (channel->file >= 0)
		close(channel->file);
	close(channel->fd);
	g_free(channel);
}
