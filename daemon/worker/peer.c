#include "daemon/worker/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/passes/runs.h"
#include "daemon/source/readings.h"
#include "daemon/worker/conditions.h"
#include "daemon/worker/relay.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/sample.h"
#include "daemon/worker/stall.h"
#include "daemon/worker/tracing.h"
#include "daemon/worker/window.h"
#include "proto/message.h"
#include "proto/protocol.h"

/* Time to read a dead process's last messages when a forked child keeps its socket open. */
#define LAST_WORDS_US 200000

struct peer {
	struct session *session;
	struct channel *channel;
	size_t token;
	pid_t pid;
	int pidfd;
	struct event *death;
	bool is_introduced;
	/* It has not said that its trace is complete. */
	bool is_tracing;
	/* The device whose plan the agent waits for. */
	const struct device *unplanned;
	/* Before that, its report, while the monitor inspects it. */
	Acu__DeviceReport *inspected;
	const struct device *leased;
	struct relay relay;
	struct intake intake;
	/* Of Acu__Function and of Acu__RangeList, by the agent's own numbers. */
	GPtrArray *functions;
	GPtrArray *range_lists;
	struct reading_key reading_key;
	struct window window;
	/* Evaluates the window between messages, while the agent makes its source passes. */
	struct event *head_start;
	struct sample sample;
	uint32_t outstanding;
	bool has_lease_ticket;
	bool holds_lease;
	bool lease_wanted;
	/* The agent believes that it holds the lease, but it expired or went during a stall. */
	bool is_lease_forfeit;
};

static int reply(struct peer *peer, Acu__WorkerReply message)
{
	return channel_send(peer->channel, &message.base);
}

static int refuse(struct peer *peer, const char *why)
{
	return reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, REFUSAL, refusal,
							  (char *)why));
}

static int acknowledge(struct peer *peer)
{
	Acu__Ack ack = ACU__ACK__INIT;

	ack.lease_wanted = peer->lease_wanted || peer->is_lease_forfeit;
	return reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, ACK, ack, &ack));
}

static int acknowledge_when_stored(struct peer *peer)
{
	Acu__Barrier barrier = ACU__BARRIER__INIT;
	Acu__SessionMessage message =
		MESSAGE_WITH(ACU__SESSION_MESSAGE, BARRIER, barrier, &barrier);

	barrier.token = peer->token;
	barrier.launch_count = peer->session->run_launch_count;
	return channel_send(peer->session->client, &message.base);
}

void peer_on_stored(struct peer *peer)
{
	acknowledge(peer);
}

static int on_hello(struct peer *peer, const Acu__Hello *hello)
{
	struct session *session = peer->session;
	const struct usable_backend *usable = platform_find(&session->platform, hello->runtime);
	Acu__Welcome welcome = ACU__WELCOME__INIT;

	if (hello->protocol != PROTOCOL_VERSION) {
		recorder_note(
			session->recorder, true,
			"Process %d is not profiled: its agent speaks protocol %u, and acud %d.",
			peer->pid, hello->protocol, PROTOCOL_VERSION);
		return refuse(peer, "another protocol version");
	}
	if (!usable)
		return refuse(peer, "no such back end");
	if (!peer->is_introduced) {
		intake_introduce(&peer->intake, peer->pid, hello);
		conditions_on_process(session->conditions, peer->pid);
	}
	peer->is_introduced = true;
	peer->is_tracing = session->request->settings->trace_kinds;
	welcome.settings = session->request->settings;
	welcome.counts_path = session->counts_path;
	welcome.binary_folder = session->request->binary_folder;
	welcome.driver_library = usable->setup.driver_library;
	welcome.tools_library = usable->setup.tools_library;
	welcome.has_opaque_modules = usable->setup.has_opaque_modules;
	return reply(peer,
		     (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, WELCOME, welcome, &welcome));
}

static void send_plan(struct session *session, size_t token)
{
	struct peer *peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(token));
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	if (!peer)
		return;

	const struct device *device = g_steal_pointer(&peer->unplanned);
	plan.device = device->id;
	plan.is_excluded = device->is_excluded;
	plan.passes = device->plan.passes;
	plan.is_sampled = device->plan.is_sampled;
	plan.samples_warps = source_offer_samples(&device->source);
	plan.counts_instructions = source_offer_counts(&device->source);
	if (session->runs)
		runs_adapt_plan(session->runs, device, &plan);
	plan.configuration.data = (uint8_t *)device->plan.configuration;
	plan.configuration.len = device->plan.configuration_bytes;
	plan.n_counters = device->plan.name_count;
	plan.counters = (char **)device->plan.names;
	reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, PLAN, plan, &plan));
}

static int plan_device(struct peer *peer, const Acu__DeviceReport *report,
		       const Acu__SamplingAnswer *inspection)
{
	peer->unplanned = roster_admit(peer->session, report, inspection);
	if (!peer->unplanned)
		return -EPROTO;
	conditions_prepare(peer->session->conditions, peer->unplanned, peer->token, send_plan);
	return 0;
}

static int on_device(struct peer *peer, const Acu__DeviceReport *report)
{
	if (peer->unplanned || peer->inspected || peer->relay.device)
		return -EPROTO;
	if (!roster_needs_inspection(peer->session, report))
		return plan_device(peer, report, NULL);
	peer->inspected = message_copy(&report->base);
	return relay_inspect(&peer->relay, report->uuid);
}

int peer_on_samples(struct session *session, const Acu__SamplingAnswer *answer)
{
	struct peer *peer = g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(answer->ticket));

	if (!peer)
		return 0;
	if (!peer->inspected)
		return relay_answer(&peer->relay, answer);
	if (plan_device(peer, peer->inspected, answer))
		refuse(peer, "too many devices");
	g_clear_pointer(&peer->inspected, message_free);
	return 0;
}

static int on_function(struct peer *peer, const Acu__FunctionName *name)
{
	struct session *session = peer->session;
	Acu__NameVerdict verdict;

	if (name->id != peer->functions->len)
		return -EPROTO;

	const Acu__Function *function = recorder_function(session->recorder, name->mangled);
	g_ptr_array_add(peer->functions, (void *)function);
	sightings_add_function(&session->sightings, function);
	if (!launch_filter_judge_name(&session->sightings.filter, function, &verdict))
		recorder_note(session->recorder, false,
			      "The regular expression takes more than %d steps on some names, "
			      "which therefore do not match.",
			      PATTERN_MATCH_LIMIT);
	return reply(peer,
		     (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, VERDICT, verdict, &verdict));
}

static bool identify(const struct peer *peer, const Acu__Launch *launch,
		     struct finished_launch *finished)
{
	const GPtrArray *devices = peer->session->devices;

	if (launch->device >= devices->len || launch->function >= peer->functions->len ||
	    launch->ranges > peer->range_lists->len)
		return false;
	*finished = (struct finished_launch){
		.device = devices->pdata[launch->device],
		.function = peer->functions->pdata[launch->function],
		.ranges = launch->ranges ? peer->range_lists->pdata[launch->ranges - 1] : NULL,
		.measurement = { .launch = launch, .shortfall = launch->shortfall },
		.passes = launch->duration_ns != 0,
	};
	return true;
}

static int on_batch(struct peer *peer, const Acu__LaunchBatch *batch)
{
	struct finished_launch finished;

	for (size_t i = 0; i < batch->n_launches; i++) {
		if (!identify(peer, batch->launches[i], &finished))
			return -EPROTO;
		intake_add(&peer->intake, finished, NULL);
	}
	peer->outstanding = batch->outstanding;
	return batch->n_launches ? acknowledge_when_stored(peer) : 0;
}

static int on_window_launch(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	return identify(peer, launch, &finished) ? window_add_launch(&peer->window, &finished)
						 : -EPROTO;
}

static int on_readings(struct peer *peer, const Acu__Readings *readings)
{
	struct tally tally;
	bool is_sound =
		readings_to_tally(&tally, readings, &peer->reading_key, peer->session->recorder);

	if (is_sound)
		window_add_tally(&peer->window, readings->place, &tally);
	tally_finish(&tally);
	return is_sound ? 0 : -EPROTO;
}

static void take_head_start(int fd, short events, void *data)
{
	struct peer *peer = data;
	(void)fd, (void)events;

	if (window_evaluate_one(&peer->window))
		event_add(peer->head_start, &(struct timeval){ 0 });
}

static int on_durations_check(struct peer *peer)
{
	g_autoptr(GArray) launches = window_durations(&peer->window);
	Acu__Durations durations = ACU__DURATIONS__INIT;

	durations.n_launches = launches->len;
	durations.launches = (void *)launches->data;
	return reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, DURATIONS, durations,
							  &durations));
}

static int on_host_access_check(struct peer *peer)
{
	g_autoptr(GArray) unproven = window_check_host_access(&peer->window);
	Acu__HostAccess access = ACU__HOST_ACCESS__INIT;

	access.n_launches = unproven->len;
	access.launches = (uint32_t *)unproven->data;
	return reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, HOST_ACCESS,
							  host_access, &access));
}

static int on_sample_start(struct peer *peer, const Acu__SampleStart *start)
{
	const GPtrArray *devices = peer->session->devices;

	if (start->device >= devices->len ||
	    !sample_start(&peer->sample, devices->pdata[start->device], peer->pid,
			  (pid_t)start->waiting_thread))
		return -EPROTO;
	return acknowledge(peer);
}

static int on_sampled_launch(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	if (!identify(peer, launch, &finished) ||
	    !sample_record(&peer->sample, &peer->intake, finished))
		return -EPROTO;
	return acknowledge_when_stored(peer);
}

static int request_lease(struct peer *peer, uint32_t device_id)
{
	const GPtrArray *devices = peer->session->devices;
	Acu__LeaseRequest lease = ACU__LEASE_REQUEST__INIT;

	if (device_id >= devices->len || peer->has_lease_ticket)
		return -EPROTO;
	peer->leased = devices->pdata[device_id];
	peer->has_lease_ticket = true;
	peer->is_lease_forfeit = false;
	lease.ticket = peer->token;
	lease.device_uuid = peer->leased->report->uuid;

	Acu__MonitorRequest request = MESSAGE_WITH(ACU__MONITOR_REQUEST, ACQUIRE, acquire, &lease);
	return channel_send(peer->session->monitor, &request.base);
}

static int release_lease(struct peer *peer)
{
	Acu__MonitorRequest request =
		MESSAGE_WITH(ACU__MONITOR_REQUEST, RELEASE, release, peer->token);

	peer->holds_lease = peer->is_lease_forfeit = false;
	if (!peer->has_lease_ticket)
		return 0;
	peer->has_lease_ticket = false;
	return channel_send(peer->session->monitor, &request.base);
}

static int on_stall(struct peer *peer, const Acu__Stall *stall)
{
	if (stall->function >= peer->functions->len)
		return -EPROTO;
	stall_report(peer->session->recorder, stall, peer->functions->pdata[stall->function],
		     peer->pid, peer->session->request->settings);
	if (!peer->holds_lease)
		return 0;

	/* The process that it waits for may be next in the queue. */
	int result = release_lease(peer);
	peer->is_lease_forfeit = true;
	return result;
}

void peer_on_lease_event(struct peer *peer, Acu__LeaseEvent__State state)
{
	peer->lease_wanted = state == ACU__LEASE_EVENT__STATE__WANTED;
	if (state == ACU__LEASE_EVENT__STATE__GRANTED) {
		peer->holds_lease = true;
		acknowledge(peer);
	} else if (state == ACU__LEASE_EVENT__STATE__QUEUED) {
		recorder_progress(
			peer->session->recorder,
			"Process %d waits for the counters, which another process is using",
			peer->pid);
	} else if (state == ACU__LEASE_EVENT__STATE__TIMED_OUT) {
		peer->has_lease_ticket = false;
		refuse(peer, "timed out");
	} else if (state == ACU__LEASE_EVENT__STATE__EXPIRED && peer->holds_lease) {
		peer->has_lease_ticket = peer->holds_lease = false;
		peer->is_lease_forfeit = true;
	}
}

static int on_message(void *owner, void *data)
{
	struct peer *peer = owner;
	struct recorder *recorder = peer->session->recorder;
	const Acu__AgentMessage *message = data;

	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_HELLO)
		return on_hello(peer, message->hello);
	if (!peer->is_introduced)
		return -EPROTO;

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_DEVICE:
		return on_device(peer, message->device);
	case ACU__AGENT_MESSAGE__KIND_FUNCTION:
		return on_function(peer, message->function);
	case ACU__AGENT_MESSAGE__KIND_RANGE_LIST:
		g_ptr_array_add(peer->range_lists, message_copy(&message->range_list->base));
		return 0;
	case ACU__AGENT_MESSAGE__KIND_SEEN_RANGE:
		sightings_add_range(&peer->session->sightings, message->seen_range);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_BATCH:
		return on_batch(peer, message->batch);
	case ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE:
		return request_lease(peer, message->lease_device);
	case ACU__AGENT_MESSAGE__KIND_LEASE_CHECK:
		return acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_LEASE_RELEASE:
		return release_lease(peer);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCH:
		return on_window_launch(peer, message->window_launch);
	case ACU__AGENT_MESSAGE__KIND_COUNTERS:
		return window_add_counters(&peer->window, message->counters);
	case ACU__AGENT_MESSAGE__KIND_READINGS:
		return on_readings(peer, message->readings);
	case ACU__AGENT_MESSAGE__KIND_PASSES_END:
		take_head_start(-1, 0, peer);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_DURATIONS_CHECK:
		return on_durations_check(peer);
	case ACU__AGENT_MESSAGE__KIND_HOST_ACCESS_CHECK:
		return on_host_access_check(peer);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_END:
		event_del(peer->head_start);
		window_record(&peer->window, &peer->intake, message->window_end);
		return acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_SAMPLING:
		return peer->inspected ? -EPROTO
				       : relay_step(&peer->relay, peer->leased, message->sampling);
	case ACU__AGENT_MESSAGE__KIND_STALL:
		return on_stall(peer, message->stall);
	case ACU__AGENT_MESSAGE__KIND_SAMPLE_START:
		return on_sample_start(peer, message->sample_start);
	case ACU__AGENT_MESSAGE__KIND_SAMPLED_LAUNCH:
		return on_sampled_launch(peer, message->sampled_launch);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		return tracing_record(peer->session, peer->intake.process, message->trace)
			       ? acknowledge_when_stored(peer)
			       : -EPROTO;
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		peer->is_tracing = false;
		return acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_NOTE:
		recorder_note(recorder, message->note->partial, "%s", message->note->text);
		return acknowledge_when_stored(peer);
	default:
		return -EPROTO;
	}
}

static void on_end(void *owner, int error)
{
	struct peer *peer = owner;
	struct session *session = peer->session;

	if (error && peer->is_introduced)
		recorder_note(session->recorder, true, "Process %d is no longer profiled: %s.",
			      peer->pid, g_strerror(-error));
	g_hash_table_remove(session->peers, GSIZE_TO_POINTER(peer->token));
	if (session->on_peer_gone)
		session->on_peer_gone(session);
}

static void on_death(int fd, short events, void *data)
{
	struct peer *peer = data;
	(void)fd;

	if (events & EV_TIMEOUT) {
		on_end(peer, 0);
		return;
	}
	event_assign(peer->death, peer->session->loop, -1, 0, on_death, peer);
	event_add(peer->death, &(struct timeval){ .tv_usec = LAST_WORDS_US });
}

void peer_accept(struct session *session, int fd)
{
	static const struct channel_handlers handlers = { &acu__agent_message__descriptor,
							  on_message, on_end };
	struct peer *peer = g_new0(struct peer, 1);
	struct ucred credentials = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof(credentials) });
	peer->session = session;
	peer->token = ++session->last_token;
	peer->pid = credentials.pid;
	peer->reading_key.functions = peer->functions = g_ptr_array_new();
	peer->range_lists = g_ptr_array_new_with_free_func(message_free);
	intake_init(&peer->intake, session);
	window_init(&peer->window);
	peer->head_start = evtimer_new(session->loop, take_head_start, peer);
	peer->channel = channel_create(session->loop, fd, &handlers, peer);
	peer->relay =
		(struct relay){ .session = session, .agent = peer->channel, .ticket = peer->token };
	peer->pidfd = (int)syscall(SYS_pidfd_open, peer->pid, 0);
	if (peer->pidfd >= 0) {
		peer->death = event_new(session->loop, peer->pidfd, EV_READ, on_death, peer);
		event_add(peer->death, NULL);
	}
	g_hash_table_insert(session->peers, GSIZE_TO_POINTER(peer->token), peer);
}

void peer_destroy(void *data)
{
	struct peer *peer = data;
	struct recorder *recorder = peer->session->recorder;
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;

	if (peer->window.launches->len || peer->outstanding)
		recorder_note(recorder, true,
			      "Process %d ended before its last launches were measured.",
			      peer->pid);
	if (peer->is_tracing)
		recorder_note(recorder, true,
			      "Process %d ended without finishing its trace, so its last events "
			      "may be missing.",
			      peer->pid);
	end.shortfall = "the process ended before its counters were read";
	window_record(&peer->window, &peer->intake, &end);
	release_lease(peer);
	event_free(peer->head_start);
	window_finish(&peer->window);
	sample_finish(&peer->sample);
	intake_finish(&peer->intake);
	if (peer->pidfd >= 0) {
		event_free(peer->death);
		close(peer->pidfd);
	}
	channel_destroy(peer->channel);
	message_free(peer->inspected);
	g_ptr_array_unref(peer->functions);
	g_ptr_array_unref(peer->range_lists);
	g_free(peer);
}
