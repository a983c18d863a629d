/* A child of acu that takes one request and answers it in parts, since it may crash or hang. */
#pragma once

#include "proto/channel.h"

struct helper {
	struct event_base *loop;
	struct channel *client;
	void *request;
	bool has_client_left;
};

/* Waits for a request of this type on `fd`, and has `serve` answer it. Returns an exit status. */
int helper_run(int fd, const ProtobufCMessageDescriptor *type,
	       void (*serve)(struct helper *helper));

/* The message has left when the call returns. */
void helper_send(struct helper *helper, const ProtobufCMessage *message);
