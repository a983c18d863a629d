/* A stream socket that carries framed protobuf messages on a libevent loop. */
#pragma once

#include <event2/event.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "proto/fd_passing.h"

struct channel;

struct channel_handlers {
	const ProtobufCMessageDescriptor *incoming;
	/* The message lives until this returns. A non-zero result ends the channel. */
	int (*on_message)(void *owner, void *message);
	/* Called once: 0 if the peer hung up, else a negative errno. May destroy the channel. */
	void (*on_end)(void *owner, int error);
};

/* Takes over `fd`. */
struct channel *channel_create(struct event_base *loop, int fd,
			       const struct channel_handlers *handlers, void *owner);

/* Queues a message, unless `channel` is NULL. Returns -EMSGSIZE if it is too large. */
int channel_send(struct channel *channel, const ProtobufCMessage *message);

/* Takes over the descriptors, which arrive no later than the next message. */
void channel_attach(struct channel *channel, struct passed_fds passed);

/* From now on, the last descriptors that the peer has attached are in `passed`. Otherwise none
 * arrives. */
void channel_accept_descriptors(struct channel *channel, struct passed_fds *passed);

/* Takes over a file, in which the stream goes on once the peer has hung up. */
void channel_go_on_in_file(struct channel *channel, int file);

/* Puts what the socket has not taken into the peer's file. Nothing may be sent after this. */
void channel_write_unsent(struct channel *channel, int file);

/* For the messages after the present one. */
void channel_set_handlers(struct channel *channel, const struct channel_handlers *handlers,
			  void *owner);

size_t channel_unsent_bytes(const struct channel *channel);

/* On what is read, for a peer that must not take the time or the memory of others. */
struct channel_limits {
	/* For each turn of the loop. */
	size_t turn_bytes;
	size_t message_bytes;
};

void channel_set_limits(struct channel *channel, struct channel_limits limits);

/* A new channel reads. One that does not leaves the peer's messages in the socket. */
void channel_set_reading(struct channel *channel, bool is_reading);

/* Must not be called from on_message. */
void channel_destroy(struct channel *channel);
