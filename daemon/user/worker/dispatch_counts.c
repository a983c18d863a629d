#include "daemon/user/worker/dispatch_counts.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/user/worker/dispatch_sums.h"
#include "daemon/user/worker/tracing.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "supervisor.pb-c.h"

struct counting {
	struct session *session;
	/* NULL until the agent has connected. */
	struct channel *agent;
	bool has_agent_spoken;
	/* By the id in the device's plan. */
	unsigned cards[SESSION_MAX_DEVICES];
	unsigned device_count;
	/* Messages of the present batch that the monitor has yet to answer. */
	unsigned unanswered;
};

static int reply(const struct counting *counting, Acu__WorkerReply message)
{
	return channel_send(counting->agent, &message.base);
}

static int refuse(const struct counting *counting, const char *why)
{
	return reply(counting, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, REFUSAL, refusal,
							      (char *)why));
}

static int acknowledge(const struct counting *counting)
{
	Acu__Ack ack = ACU__ACK__INIT;

	return reply(counting, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, ACK, ack, &ack));
}

static int refuse_runtime(const struct counting *counting)
{
	const GPtrArray *absent = counting->session->platform.absent;
	g_autoptr(GString) why = g_string_new("acud has no back end for them");

	for (guint i = 0; i < absent->len; i++)
		g_string_append_printf(why, "; %s", (char *)absent->pdata[i]);
	return refuse(counting, why->str);
}

static int on_hello(const struct counting *counting, const Acu__Hello *hello)
{
	const struct usable_backend *usable =
		platform_find(&counting->session->platform, hello->runtime);
	Acu__Welcome welcome = ACU__WELCOME__INIT;
	Acu__Settings settings = ACU__SETTINGS__INIT;
	Acu__Filter filter = ACU__FILTER__INIT;

	if (!usable)
		return refuse_runtime(counting);
	settings.filter = &filter;
	settings.trace_kinds =
		1U << ACU__TRACE_KIND__TRACE_KERNEL | 1U << ACU__TRACE_KIND__TRACE_GAP;
	settings.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
	settings.ignore_profiler_calls = true;
	welcome.settings = &settings;
	welcome.driver_library = usable->setup.driver_library;
	welcome.tools_library = usable->setup.tools_library;
	welcome.has_opaque_modules = usable->setup.has_opaque_modules;
	return reply(counting,
		     (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, WELCOME, welcome, &welcome));
}

static int on_device(struct counting *counting, const Acu__DeviceReport *report)
{
	unsigned card = platform_place_device(&counting->session->platform, report).index;
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	if (card >= MONITORED_CARDS_MAX || counting->device_count == SESSION_MAX_DEVICES)
		return refuse(counting, "too many devices");
	plan.device = counting->device_count++;
	counting->cards[plan.device] = card;
	return reply(counting,
		     (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, PLAN, plan, &plan));
}

static int on_batch(struct counting *counting, const Acu__TraceBatch *batch)
{
	Acu__Dispatches part = ACU__DISPATCHES__INIT;
	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, DISPATCHES, dispatches, &part);

	if (!tracing_is_sound(batch, counting->device_count))
		return -EPROTO;

	g_autoptr(GPtrArray) totals = dispatch_sums_of(batch, counting->cards);
	/* The runtime records nothing but kernels, so that is what it dropped. */
	part.dropped = batch->dropped_kernels + batch->dropped_unknown;
	for (size_t sent = 0; sent < totals->len || part.dropped; sent += part.n_kernels) {
		part.n_kernels = MIN(totals->len - sent, MONITORED_KERNELS_PER_MESSAGE);
		part.kernels = part.n_kernels ? (Acu__KernelTotal **)totals->pdata + sent : NULL;
		channel_send(counting->session->monitor, &request.base);
		counting->unanswered++;
		part.dropped = 0;
	}
	return counting->unanswered ? 0 : acknowledge(counting);
}

int counting_on_counted(struct counting *counting)
{
	if (!counting->unanswered)
		return -EPROTO;
	return --counting->unanswered ? 0 : acknowledge(counting);
}

static int on_message(void *owner, void *data)
{
	struct counting *counting = owner;
	const Acu__AgentMessage *message = data;

	/* An agent waits for each answer, which bounds what is queued for it and the monitor. */
	if (counting->unanswered || channel_unsent_bytes(counting->agent))
		return -EPROTO;
	counting->has_agent_spoken = true;

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_HELLO:
		return on_hello(counting, message->hello);
	case ACU__AGENT_MESSAGE__KIND_DEVICE:
		return on_device(counting, message->device);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		return on_batch(counting, message->trace);
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		return acknowledge(counting);
	default:
		return -EPROTO;
	}
}

/* nanomsg connects anew if it was not greeted in time. */
static void on_end(void *owner, int error)
{
	struct counting *counting = owner;

	if (error || counting->has_agent_spoken)
		event_base_loopbreak(counting->session->loop);
}

void counting_accept(struct session *session, int fd)
{
	static const struct channel_handlers handlers = { &acu__agent_message__descriptor,
							  on_message, on_end };
	struct counting *counting = session->counting;

	if (counting->has_agent_spoken) {
		close(fd);
		return;
	}
	channel_destroy(counting->agent);
	counting->agent = channel_create(session->loop, fd, &handlers, counting);
}

static void begin(const struct session *session, const char *program)
{
	g_autofree char *command =
		g_strdup_printf("(monitored) %.*s", STATUS_COMMAND_MAX_BYTES, program);
	Acu__ServiceRequest service = MESSAGE_WITH(ACU__SERVICE_REQUEST, BEGIN, begin, command);
	Acu__SupervisorRequest request =
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, SERVICE, service, &service);

	channel_send(session->monitor, &request.base);
}

struct counting *counting_create(struct session *session, const Acu__CountingRequest *request,
				 GError **error)
{
	const char *why_not = session->rights->why_no_monitoring;

	if (*why_not) {
		failure_set(error, "%s.", why_not);
		return NULL;
	}
	if (!platform_probe(&session->platform, error))
		return NULL;
	begin(session, request->program);

	struct counting *counting = g_new0(struct counting, 1);
	counting->session = session;
	return counting;
}

void counting_destroy(struct counting *counting)
{
	if (counting)
		channel_destroy(counting->agent);
	g_free(counting);
}
