/* Any bytes on any kind of connection end it, or give messages that can be sent on unchanged. */
#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.pb-c.h"
#include "proto/channel.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "supervisor.pb-c.h"
#include "tests/fuzz/target.h"

static int on_message(void *owner, void *message)
{
	void *copy = message_copy(message);
	(void)owner;

	g_assert(copy && message_equal(message, copy));
	message_free(copy);
	return 0;
}

static void on_end(void *loop, int error)
{
	(void)error;
	event_base_loopbreak(loop);
}

static void feed(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size)
{
	const struct channel_handlers handlers = { type, on_message, on_end };
	struct event_base *loop = event_base_new();
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	send(pair[1], FRAME_GREETING, FRAME_GREETING_BYTES, 0);
	send(pair[1], data, size, MSG_DONTWAIT);
	close(pair[1]);

	struct channel *channel = channel_create(loop, pair[0], &handlers, loop);
	event_base_dispatch(loop);
	channel_destroy(channel);
	event_base_free(loop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const ProtobufCMessageDescriptor *const types[] = {
		&acu__client_message__descriptor,     &acu__session_message__descriptor,
		&acu__agent_message__descriptor,      &acu__worker_reply__descriptor,
		&acu__supervisor_request__descriptor, &acu__supervisor_message__descriptor,
		&acu__sampling_request__descriptor,   &acu__sampling_answer__descriptor,
	};

	if (!size)
		return 0;
	feed(types[*data % G_N_ELEMENTS(types)], data + 1, size - 1);

	/* Without a frame too, as few random lengths fit. */
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		void *message = message_unpack(types[i], data, size);

		if (message)
			on_message(NULL, message);
		message_free(message);
	}
	return 0;
}
