#include "client/run/device_check.h"

#include <signal.h>

#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/connection/daemon.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "proto/support/failure.h"

#define PATIENCE_SECONDS 30

struct count {
	struct event_base *loop;
	int64_t devices;
};

static int on_answer(void *owner, void *message)
{
	struct count *count = owner;

	count->devices = ((const Acu__DeviceCount *)message)->count;
	return event_base_loopbreak(count->loop);
}

static void on_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct count *)owner)->loop);
}

/* The drivers that a program finds depend on its environment, which the service lacks. -1 fails. */
static int64_t count_all(const Acu__DeviceCount *listed)
{
	static const struct channel_handlers handlers = { &acu__device_count__descriptor, on_answer,
							  on_end };
	GPid pid;
	int fd = daemon_spawn("--count-devices", &pid, NULL);

	if (fd < 0)
		return -1;

	struct count count = { event_base_new(), -1 };
	struct channel *channel = channel_create(count.loop, fd, &handlers, &count);
	channel_send(channel, &listed->base);
	event_base_loopexit(count.loop, &(struct timeval){ .tv_sec = PATIENCE_SECONDS });
	event_base_dispatch(count.loop);
	kill(pid, SIGKILL);
	channel_destroy(channel);
	event_base_free(count.loop);
	daemon_wait(pid);
	return count.devices;
}

static size_t count_below(const Acu__Filter *filter, int64_t limit)
{
	size_t count = 0;

	for (size_t i = 0; i < filter->n_devices; i++)
		count += filter->devices[i] < limit;
	return count;
}

bool device_check(const struct options *options, const Acu__SessionGrant *grant, GError **error)
{
	auto_message Acu__Filter *filter = filter_from_options(options, NULL);

	if (!grant->listed_devices ||
	    count_below(filter, grant->listed_devices->count) == filter->n_devices)
		return true;

	int64_t count = count_all(grant->listed_devices);
	if (count <= 0)
		return true;
	if (!count_below(filter, count))
		return fail(error,
			    "--devices names no device of this machine, whose last is number %u.",
			    (unsigned)count - 1);
	for (size_t i = 0; i < filter->n_devices; i++)
		if (filter->devices[i] >= count)
			notice(NOTICE_WARNING, "There is no device %u; the last is number %u.",
			       filter->devices[i], (unsigned)count - 1);
	return true;
}
