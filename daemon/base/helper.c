#include "daemon/base/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "proto/message.h"

static int on_request(void *owner, void *message)
{
	struct helper *helper = owner;

	if (helper->request)
		return -EPROTO;
	helper->request = message_copy(message);
	return 0;
}

static void on_client_end(void *helper, int error)
{
	(void)error;
	((struct helper *)helper)->has_client_left = true;
}

int helper_run(int fd, const ProtobufCMessageDescriptor *type, void (*serve)(struct helper *helper))
{
	const struct channel_handlers handlers = { type, on_request, on_client_end };
	struct helper helper = { .loop = event_base_new() };

	/* A program that the helper or a driver starts would keep acu waiting. */
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	helper.client = channel_create(helper.loop, fd, &handlers, &helper);
	while (!helper.request && !helper.has_client_left)
		event_base_loop(helper.loop, EVLOOP_ONCE);

	int status = helper.request ? EXIT_SUCCESS : EXIT_FAILURE;
	if (helper.request)
		serve(&helper);
	message_free(helper.request);
	channel_destroy(helper.client);
	event_base_free(helper.loop);
	return status;
}

void helper_send(struct helper *helper, const ProtobufCMessage *message)
{
	channel_send(helper->client, message);
	while (channel_unsent_bytes(helper->client) && !helper->has_client_left)
		event_base_loop(helper->loop, EVLOOP_ONCE);
}
