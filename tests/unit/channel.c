#include "proto/channel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/frame.h"
#include "supervisor.pb-c.h"

#define TICKET_7 "\1\0\0\0\0\0\0\0\2\x08\x07"

static struct outcome {
	uint64_t ticket_sum;
	int error;
} outcome;

static int on_message(void *owner, void *message)
{
	(void)owner;
	outcome.ticket_sum += ((Acu__LeaseEvent *)message)->ticket;
	return 0;
}

static void on_end(void *loop, int error)
{
	outcome.error = error;
	event_base_loopbreak(loop);
}

static const struct channel_handlers handlers = { &acu__lease_event__descriptor, on_message,
						  on_end };

/* A byte at a time, so that every message arrives in pieces. */
static struct outcome feed(const char *bytes, size_t size)
{
	struct event_base *loop = event_base_new();
	int pair[2];

	outcome = (struct outcome){ 0 };
	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	struct channel *channel = channel_create(loop, pair[0], &handlers, loop);
	for (size_t i = 0; i < size && !outcome.error; i++) {
		cr_assert_eq(write(pair[1], bytes + i, 1), 1);
		event_base_loop(loop, EVLOOP_NONBLOCK);
	}
	close(pair[1]);
	if (!outcome.error)
		event_base_dispatch(loop);
	channel_destroy(channel);
	event_base_free(loop);
	return outcome;
}

#define FEED(bytes) feed(bytes, sizeof(bytes) - 1)

Test(channel, delivers_whole_messages_and_then_the_end)
{
	struct outcome result = FEED(FRAME_GREETING TICKET_7 TICKET_7 "\1\0");

	cr_assert(result.ticket_sum == 14 && result.error == 0);
}

Test(channel, ends_on_what_would_abort_nanomsg)
{
	cr_assert_eq(FEED("GET / HTTP/1.1\r\n").error, -EPROTO);
	cr_assert_eq(FEED(FRAME_GREETING "\2\0\0\0\0\0\0\0\0").error, -EPROTO);
	cr_assert_eq(FEED(FRAME_GREETING "\1\x80\0\0\0\0\0\0\0").error, -EMSGSIZE);
	cr_assert_eq(FEED(FRAME_GREETING "\1\0\0\0\0\0\0\0\1\xFF").error, -EBADMSG);
}

Test(channel, limits_spread_messages_over_turns_and_bound_their_size)
{
	static const char bytes[] = FRAME_GREETING TICKET_7 TICKET_7 TICKET_7 "\1\0\0\0\0\0\0\0\3";
	struct event_base *loop = event_base_new();
	int pair[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	cr_assert_eq(write(pair[1], bytes, sizeof(bytes) - 1), sizeof(bytes) - 1);

	struct channel *channel = channel_create(loop, pair[0], &handlers, loop);
	channel_set_limits(channel, (struct channel_limits){ sizeof(TICKET_7) - 1, 2 });
	for (uint64_t turn = 0; turn <= 3; turn++) {
		event_base_loop(loop, EVLOOP_ONCE);
		cr_assert_eq(outcome.ticket_sum, 7 * turn);
	}
	event_base_loop(loop, EVLOOP_ONCE);
	cr_assert_eq(outcome.error, -EMSGSIZE);
	close(pair[1]);
	channel_destroy(channel);
	event_base_free(loop);
}
