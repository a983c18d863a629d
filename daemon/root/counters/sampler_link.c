#include "daemon/root/counters/sampler_link.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/base/process.h"
#include "proto/channel.h"
#include "proto/support/spawn.h"

/* Less than an agent waits for its worker. */
#define ANSWER_SECONDS 20
#define IDLE_SECONDS 10
#define REAP_INTERVAL_US 100000

struct sampler_link {
	struct event_base *loop;
	char *uuid;
	sampler_answer_fn on_answer;
	sampler_failure_fn on_idle_failure;
	void *owner;
	/* NULL while there is no process. */
	struct channel *channel;
	GPid pid;
	unsigned unanswered;
	bool is_kept;
	struct event *deadline;
	/* Of GPid. A process that is stuck in the driver dies late, so nothing waits for it. */
	GArray *dying;
	struct event *reaper;
};

static void reap(int fd, short events, void *data)
{
	struct sampler_link *link = data;
	(void)fd, (void)events;

	for (guint i = link->dying->len; i--;)
		if (waitpid(g_array_index(link->dying, GPid, i), NULL, WNOHANG))
			g_array_remove_index_fast(link->dying, i);
	if (link->dying->len)
		event_add(link->reaper, &(struct timeval){ .tv_usec = REAP_INTERVAL_US });
}

static void stop(struct sampler_link *link)
{
	if (!link->channel)
		return;
	g_clear_pointer(&link->channel, channel_destroy);
	kill(link->pid, SIGKILL);
	g_array_append_val(link->dying, link->pid);
	reap(-1, 0, link);
}

void sampler_link_give_up(struct sampler_link *link, const char *why)
{
	Acu__SamplingAnswer answer = ACU__SAMPLING_ANSWER__INIT;
	unsigned count = link->unanswered;

	stop(link);
	event_del(link->deadline);
	link->unanswered = 0;
	answer.refusal = (char *)why;
	while (count--)
		link->on_answer(link->owner, &answer);
}

static void on_deadline(int fd, short events, void *data)
{
	struct sampler_link *link = data;
	(void)fd, (void)events;

	sampler_link_give_up(link, link->channel ? "acud's sampler did not answer in time"
						 : "acud could not start its sampler");
}

static void set_deadline(struct sampler_link *link)
{
	if (!link->unanswered && (link->is_kept || !link->channel))
		event_del(link->deadline);
	else if (!link->channel)
		event_add(link->deadline, &(struct timeval){ 0 });
	else
		event_add(link->deadline,
			  &(struct timeval){ .tv_sec = link->unanswered ? ANSWER_SECONDS
									: IDLE_SECONDS });
}

static int on_message(void *owner, void *message)
{
	struct sampler_link *link = owner;

	if (((Acu__SamplingAnswer *)message)->is_alarm && link->on_idle_failure) {
		if (!link->unanswered)
			link->on_idle_failure(link->owner, NULL);
		return 0;
	}
	if (!link->unanswered)
		return -EPROTO;
	link->unanswered--;
	set_deadline(link);
	link->on_answer(link->owner, message);
	return 0;
}

static void on_end(void *owner, int error)
{
	const char *const why = "acud's sampler died";
	struct sampler_link *link = owner;
	bool was_idle = !link->unanswered;
	(void)error;

	sampler_link_give_up(link, why);
	if (was_idle && link->on_idle_failure)
		link->on_idle_failure(link->owner, why);
}

static void start(struct sampler_link *link)
{
	static const struct channel_handlers handlers = { &acu__sampling_answer__descriptor,
							  on_message, on_end };
	int fd = spawn_acud((struct spawn){ "--sampler", .value = link->uuid }, &link->pid, NULL);

	if (fd >= 0)
		link->channel = channel_create(link->loop, fd, &handlers, link);
}

void sampler_link_forward(struct sampler_link *link, const Acu__SamplingRequest *given)
{
	Acu__SamplingRequest request = ACU__SAMPLING_REQUEST__INIT;
	Acu__BurstShape burst = ACU__BURST_SHAPE__INIT;
	bool is_first = !link->unanswered++;

	request.action = given->action;
	request.is_kernel = given->is_kernel;
	request.has_only_idled = given->has_only_idled;
	request.counters = given->counters;
	request.n_counters = given->n_counters;
	if (given->burst) {
		burst.interval_ns = given->burst->interval_ns;
		burst.sample_count = given->burst->sample_count;
		burst.counts = given->burst->counts;
		burst.ends_when_read = given->burst->ends_when_read;
		request.burst = &burst;
	}
	if (!link->channel && is_first)
		start(link);
	channel_send(link->channel, &request.base);
	if (is_first)
		set_deadline(link);
}

void sampler_link_ask(struct sampler_link *link, Acu__SamplingAction action, char **counters,
		      size_t count)
{
	sampler_link_forward(link, &(Acu__SamplingRequest){ .action = action,
							    .counters = counters,
							    .n_counters = count });
}

void sampler_link_keep(struct sampler_link *link, bool is_kept)
{
	link->is_kept = is_kept;
	if (!link->unanswered)
		set_deadline(link);
}

struct sampler_link *sampler_link_create(struct event_base *loop, const char *uuid,
					 sampler_answer_fn on_answer,
					 sampler_failure_fn on_idle_failure, void *owner)
{
	struct sampler_link *link = g_new(struct sampler_link, 1);

	*link = (struct sampler_link){
		.loop = loop,
		.uuid = g_strdup(uuid),
		.on_answer = on_answer,
		.on_idle_failure = on_idle_failure,
		.owner = owner,
		.deadline = evtimer_new(loop, on_deadline, link),
		.dying = g_array_new(false, false, sizeof(GPid)),
		.reaper = evtimer_new(loop, reap, link),
	};
	return link;
}

void sampler_link_destroy(struct sampler_link *link)
{
	stop(link);
	for (guint i = 0; i < link->dying->len; i++)
		process_reap_briefly(g_array_index(link->dying, GPid, i));
	g_array_unref(link->dying);
	event_free(link->reaper);
	event_free(link->deadline);
	g_free(link->uuid);
	g_free(link);
}
