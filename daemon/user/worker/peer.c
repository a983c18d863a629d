#include "daemon/user/worker/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/process.h"
#include "daemon/user/passes/runs.h"
#include "daemon/user/passes/source_values.h"
#include "daemon/user/passes/window.h"
#include "daemon/user/worker/caller_record.h"
#include "daemon/user/worker/catalogue.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/confinement.h"
#include "daemon/user/worker/live.h"
#include "daemon/user/worker/peer_lease.h"
#include "daemon/user/worker/relay.h"
#include "daemon/user/worker/shutdown.h"
#include "daemon/user/worker/telemetry.h"
#include "daemon/user/worker/tracing.h"
#include "daemon/user/worker/window_messages.h"

/* Time to read a dead process's last messages when a forked child keeps its socket open. */
#define LAST_WORDS_US 200000
#define AFTER_WELCOME_US 1000

/* How far the agent has come. */
enum phase {
	AWAITING_HELLO,
	PROFILING,
	/* Until it says that its trace is complete, when it is PROFILING again. */
	TRACING,
};

struct peer {
	struct session *session;
	struct channel *channel;
	size_t token;
	/* As the worker sees it, or 0, and as acu does. */
	pid_t pid, shown_pid;
	/* The last that it named for process counters, as it and as the worker see it. */
	pid_t own_thread, thread;
	int pidfd;
	struct event *death;
	struct event *preparation;
	const struct backend_setup *usable;
	enum phase phase;
	/* Set after its hello. */
	struct process_flags *flags;
	/* A negative errno if the worker ends the connection for what it was sent. */
	int error;
	/* The device whose plan the agent waits for. */
	const struct device *unplanned;
	/* Before that, its report, while the supervisor inspects it. */
	Acu__DeviceReport *inspected;
	struct peer_lease lease;
	bool has_queued;
	struct relay relay;
	struct intake intake;
	/* Of Acu__Function and of Acu__RangeList, by the agent's own numbers. */
	GPtrArray *functions;
	GPtrArray *range_lists;
	struct source_ids source_ids;
	struct window window;
	/* NULL if the session has none. */
	struct launch_buffer *launch_buffer;
	unsigned received_buffers;
	uint32_t outstanding;
};

/* The handlers below return a negative errno for what no agent sends. */

static int refuse(struct peer *peer, const char *why)
{
	return TELL_AGENT(peer->channel, REFUSAL, refusal, (char *)why);
}

static int acknowledge(struct peer *peer)
{
	Acu__Ack ack = ACU__ACK__INIT;

	ack.must_yield = peer->session->is_suspended;
	ack.lease_wanted = ack.must_yield || peer->lease.phase == LEASE_WANTED ||
			   peer->lease.phase == LEASE_FORFEIT;
	ack.counter_keeper = peer->lease.counter_keeper;
	return TELL_AGENT(peer->channel, ACK, ack, &ack);
}

static int acknowledge_when_stored(struct peer *peer)
{
	Acu__Barrier barrier = ACU__BARRIER__INIT;

	barrier.token = peer->token;
	barrier.launch_count = peer->session->run_launch_count;
	return TELL_CLIENT(peer->session, BARRIER, barrier, &barrier);
}

static struct peer *find(const struct session *session, size_t token)
{
	return g_hash_table_lookup(session->peers, GSIZE_TO_POINTER(token));
}

void peer_on_stored(struct session *session, size_t token)
{
	if (find(session, token))
		acknowledge(find(session, token));
}

static gboolean waits_for_lease(void *token, void *peer, void *holder)
{
	const struct peer_lease *lease = &((struct peer *)peer)->lease, *held = holder;
	(void)token;

	return lease->phase == LEASE_ASKED &&
	       g_str_equal(lease->device->report->uuid, held->device->report->uuid);
}

static int on_hang(struct peer *peer, const Acu__Hang *hang)
{
	bool holds_lease = peer_lease_is_held(&peer->lease);

	if (hang->function >= peer->functions->len)
		return -EPROTO;
	/* Other sessions are no reason for an idle range to suffer, as it cannot wait for them. */
	if (hang->is_idle && !(holds_lease && g_hash_table_find(peer->session->peers,
								waits_for_lease, &peer->lease)))
		return 0;
	recorder_hang(peer->session->recorder, hang, peer->functions->pdata[hang->function],
		      peer->shown_pid, peer->session->request->settings);
	/* The process that it waits for may be in the queue. */
	if (holds_lease)
		peer_lease_forfeit(&peer->lease);
	return 0;
}

void peer_on_lease_event(struct session *session, const Acu__LeaseEvent *event)
{
	struct peer *peer = find(session, event->ticket);
	bool has_expired = event->state == ACU__LEASE_EVENT__STATE__EXPIRED;

	if (has_expired && event->keeper && event->keeper->is_stopped)
		recorder_note(session->recorder, false,
			      "A process was stopped while others waited for the counters, and "
			      "lost its lease. Their work "
			      "may have disturbed its launches.");
	else if (has_expired)
		recorder_note(
			session->recorder, false,
			"A process kept others waiting for longer than acud's lease-seconds and "
			"lost its lease. Their work may have disturbed its launches.");
	if (event->state == ACU__LEASE_EVENT__STATE__DENIED)
		recorder_note(session->recorder, false, "%s", confinement_explain_denial());
	if (event->state == ACU__LEASE_EVENT__STATE__TIMED_OUT)
		recorder_note(session->recorder, false,
			      "Other processes kept the counters for too long.");
	if (peer && event->state == ACU__LEASE_EVENT__STATE__QUEUED && !peer->has_queued) {
		peer->has_queued = true;
		recorder_progress(
			session->recorder,
			"Process %d waits for the counters, which another process is using",
			peer->shown_pid);
	}
	if (!peer || !peer_lease_on_event(&peer->lease, event))
		return;
	if (peer_lease_is_held(&peer->lease))
		acknowledge(peer);
	else
		refuse(peer, "no lease");
}

static Acu__DevicePlan message_of_plan(const struct device *device, const struct pass_plan *passes)
{
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	plan.device = device->id;
	plan.passes = passes->passes;
	plan.is_device_wide = passes->is_device_wide;
	plan.configuration.data = (uint8_t *)passes->configuration;
	plan.configuration.len = passes->configuration_bytes;
	plan.n_counters = passes->name_count;
	plan.counters = (char **)passes->names;
	return plan;
}

static void send_plan(struct session *session, size_t token)
{
	struct peer *peer = find(session, token);

	if (!peer)
		return;

	const struct device *device = g_steal_pointer(&peer->unplanned);
	Acu__DevicePlan plan = message_of_plan(device, &device->plan);
	plan.is_excluded = device->is_excluded;
	plan.samples_warps = source_plan_samples_warps(&device->source);
	plan.counts_instructions = source_plan_counts(&device->source);
	plan.series_passes = device_series_passes(device);
	if (session->runs)
		runs_adapt_plan(session->runs, device, &plan);
	TELL_AGENT(peer->channel, PLAN, plan, &plan);
}

static int on_plan_request(struct peer *peer, const Acu__PlanRequest *request)
{
	if (request->device >= peer->session->devices->len ||
	    (request->group != ACU__COUNTER_GROUP__FAST_COUNTERS &&
	     request->group != ACU__COUNTER_GROUP__GUARD_COUNTER))
		return -EPROTO;

	struct device *device = peer->session->devices->pdata[request->device];
	Acu__DevicePlan plan = message_of_plan(device, device_plan_group(device, request->group));
	return TELL_AGENT(peer->channel, PLAN, plan, &plan);
}

static int plan_device(struct peer *peer, const Acu__DeviceReport *report,
		       const Acu__SamplingAnswer *inspection)
{
	guint known = peer->session->devices->len;
	bool may_load = !peer->session->is_prepared && !known;
	int turn = may_load ? catalogue_begin_loading(peer->session) : -1;

	peer->unplanned = session_add_device(peer->session, report, inspection);
	if (may_load)
		catalogue_end_loading(turn);
	if (!peer->unplanned)
		return -EPROTO;
	if (peer->unplanned->id == known && peer->session->live)
		live_add_device(peer->session->live, peer->unplanned);
	telemetry_add(peer->session->telemetry, peer->unplanned, peer->pid);
	conditions_prepare(peer->session->conditions, peer->unplanned, peer->token, send_plan);
	return 0;
}

static int on_device(struct peer *peer, const Acu__DeviceReport *report)
{
	if (peer->unplanned || peer->inspected || peer->relay.device)
		return -EPROTO;
	if (!session_needs_inspection(peer->session, report))
		return plan_device(peer, report, NULL);
	peer->inspected = message_copy(&report->base);
	return relay_inspect(&peer->relay, report->uuid);
}

int peer_on_samples(struct session *session, const Acu__SamplingAnswer *answer)
{
	struct peer *peer = find(session, answer->ticket);

	if (!peer)
		return 0;
	if (!peer->inspected)
		return relay_answer(&peer->relay, answer, peer->lease.counter_keeper);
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
	filter_stats_add_function(&session->filter_stats, function);
	if (!launch_filter_judge_name(&session->filter_stats.filter, function, &verdict))
		recorder_note(session->recorder, false,
			      "The regular expression takes more than %d steps on some names, "
			      "which therefore do not match.",
			      PATTERN_MATCH_LIMIT);
	return TELL_AGENT(peer->channel, VERDICT, verdict, &verdict);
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
		.measurement = { .launch = launch, .missing_reason = launch->missing_reason },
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

static int on_window_launches(struct peer *peer, const uint8_t *bytes, size_t size)
{
	auto_message Acu__LaunchBatch *batch =
		message_unpack(&acu__launch_batch__descriptor, bytes, size);
	int error = batch ? 0 : -EPROTO;

	peer->received_buffers++;
	for (size_t i = 0; !error && i < batch->n_launches; i++)
		error = on_window_launch(peer, batch->launches[i]);
	return error;
}

/* From a copy, as a process that was dropped may live on and write to it. */
static void take_unsent_launches(struct peer *peer)
{
	struct launch_buffer buffer;

	if (!peer->launch_buffer)
		return;
	memcpy(&buffer, peer->launch_buffer, sizeof(buffer));
	if (buffer.sent_count == peer->received_buffers && buffer.size <= sizeof(buffer.bytes))
		on_window_launches(peer, buffer.bytes, buffer.size);
}

static int on_source_values(struct peer *peer, const Acu__SourceValues *values)
{
	struct source_counters source;
	bool is_sound =
		source_values_read(&source, values, &peer->source_ids, peer->session->recorder);

	if (is_sound)
		window_add_source(&peer->window, values->place, &source);
	source_counters_finish(&source);
	return is_sound ? 0 : -EPROTO;
}

static int on_process_counters_start(struct peer *peer, const Acu__ProcessCountersStart *start)
{
	const GPtrArray *devices = peer->session->devices;

	if (peer->own_thread != (pid_t)start->waiting_thread) {
		peer->own_thread = (pid_t)start->waiting_thread;
		peer->thread = process_find_thread(peer->pid, peer->own_thread);
	}
	if (start->device >= devices->len ||
	    !intake_start_process_counters(&peer->intake, devices->pdata[start->device], peer->pid,
					   peer->thread))
		return -EPROTO;
	return acknowledge(peer);
}

static int on_process_counters_end(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	if (!identify(peer, launch, &finished) ||
	    !intake_end_process_counters(&peer->intake, finished))
		return -EPROTO;
	return acknowledge_when_stored(peer);
}

static gboolean has_flags(void *token, void *peer, void *flags)
{
	(void)token;
	return ((struct peer *)peer)->flags == flags;
}

/* In turn, as a process that was dropped may live on and write to its old slot. */
static struct process_flags *take_slot(struct session *session)
{
	for (size_t i = 0; i < SESSION_MEMORY_PROCESSES; i++) {
		size_t slot = session->slots_tried++ % SESSION_MEMORY_PROCESSES;
		struct process_flags *flags = &session->filter_stats.processes[slot];

		if (!g_hash_table_find(session->peers, has_flags, flags))
			return memset(flags, 0, sizeof(*flags));
	}
	return NULL;
}

/* While the program makes its context, which takes longer than this. */
static void prepare_for_device(int fd, short events, void *data)
{
	const struct peer *peer = data;
	struct session *session = peer->session;
	(void)fd, (void)events;

	if (session->devices->len || session->is_prepared ||
	    !peer->usable->backend->prepare_counters ||
	    session->request->settings->counter_access ==
		    ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		return;
	session->is_prepared = true;

	int turn = catalogue_begin_loading(session);
	peer->usable->backend->prepare_counters(peer->usable);
	catalogue_end_loading(turn);
	platform_count_listed(&session->platform, &(uint32_t){ 0 });
}

static int on_hello(struct peer *peer, const Acu__Hello *hello)
{
	struct session *session = peer->session;
	const struct backend_setup *usable = platform_find(&session->platform, hello->runtime);
	Acu__Welcome welcome = ACU__WELCOME__INIT;

	if (!peer->shown_pid)
		peer->shown_pid = (pid_t)hello->pid;
	if (!PROTOCOL_IS_SERVED(hello->protocol)) {
		recorder_note(
			session->recorder, true,
			"Process %d is not profiled: its agent speaks protocol %u, and acud %d.",
			peer->shown_pid, hello->protocol, PROTOCOL_VERSION);
		return refuse(peer, "another protocol version");
	}
	if (!usable && session->platform.incomplete)
		recorder_note(session->recorder, true, "Process %d is not profiled: %s.", peer->pid,
			      session->platform.why_incomplete);
	if (!usable)
		return refuse(peer, "no such back end");
	if (!peer->flags && !(peer->flags = take_slot(session))) {
		recorder_note(session->recorder, true,
			      "Process %d is not profiled: a session holds %d processes at a time.",
			      peer->shown_pid, SESSION_MEMORY_PROCESSES);
		return refuse(peer, "too many processes");
	}
	if (peer->phase == AWAITING_HELLO) {
		intake_introduce(&peer->intake, peer->shown_pid, hello);
		conditions_on_process(session->conditions, peer->pid, hello);
	}
	peer->phase = session->request->settings->trace_kinds ? TRACING : PROFILING;
	peer->usable = usable;
	if (peer->phase == PROFILING || session->live)
		evtimer_add(peer->preparation, &(struct timeval){ .tv_usec = AFTER_WELCOME_US });
	welcome.settings = session->request->settings;
	welcome.counts_path = session->counts_path;
	welcome.slot = peer->flags - session->filter_stats.processes;
	welcome.has_launch_buffer = session->filter_stats.has_launch_buffers;
	if (welcome.has_launch_buffer && !peer->launch_buffer) {
		peer->launch_buffer = &session->filter_stats.memory->launch_buffers[welcome.slot];
		peer->launch_buffer->sent_count = peer->launch_buffer->size = 0;
	}
	welcome.binary_folder = session->request->binary_folder;
	welcome.driver_library = (char *)usable->driver_library;
	welcome.tools_library = (char *)usable->tools_library;
	welcome.has_opaque_modules = usable->backend->has_opaque_modules;
	return TELL_AGENT(peer->channel, WELCOME, welcome, &welcome);
}

static int on_message(void *owner, void *data)
{
	struct peer *peer = owner;
	struct recorder *recorder = peer->session->recorder;
	const Acu__AgentMessage *message = data;

	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_HELLO)
		return on_hello(peer, message->hello);
	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_WHY_UNPROFILED) {
		recorder_note(recorder, true, "Process %d is not profiled: %s.", peer->shown_pid,
			      message->why_unprofiled);
		return 0;
	}
	if (peer->phase == AWAITING_HELLO)
		return -EPROTO;

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_DEVICE:
		return on_device(peer, message->device);
	case ACU__AGENT_MESSAGE__KIND_FUNCTION:
		return on_function(peer, message->function);
	case ACU__AGENT_MESSAGE__KIND_RANGE_LIST:
		g_ptr_array_add(peer->range_lists, message_copy(&message->range_list->base));
		return 0;
	case ACU__AGENT_MESSAGE__KIND_CALLER:
		caller_record(&peer->intake, message->caller);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_SEEN_RANGE:
		filter_stats_add_range(&peer->session->filter_stats, message->seen_range);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_BATCH:
		return on_batch(peer, message->batch);
	case ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE:
		return peer_lease_request(&peer->lease, message->lease_device);
	case ACU__AGENT_MESSAGE__KIND_LEASE_CHECK:
		return acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_LEASE_RELEASE:
		peer_lease_release(&peer->lease, NO_LEASE);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_PLAN_REQUEST:
		return on_plan_request(peer, message->plan_request);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCH:
		return on_window_launch(peer, message->window_launch);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCHES:
		return on_window_launches(peer, message->window_launches.data,
					  message->window_launches.len);
	case ACU__AGENT_MESSAGE__KIND_SOURCE_VALUES:
		return on_source_values(peer, message->source_values);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_END:
		window_record(&peer->window, &peer->intake, message->window_end);
		return acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_SAMPLING:
		return peer->inspected
			       ? -EPROTO
			       : relay_step(&peer->relay, peer->lease.device, message->sampling);
	case ACU__AGENT_MESSAGE__KIND_HANG:
		return on_hang(peer, message->hang);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_START:
		return on_process_counters_start(peer, message->process_counters_start);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_END:
		return on_process_counters_end(peer, message->process_counters_end);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		return tracing_record(peer->session, peer->intake.process, message->trace)
			       ? acknowledge_when_stored(peer)
			       : -EPROTO;
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		peer->phase = PROFILING;
		return acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_PROGRESS_CHECK:
		window_announce(&peer->window, &peer->intake);
		return acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_NOTE:
		recorder_add_note(recorder, message->note);
		return acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_WHY_WARM_CACHES:
		recorder_warm_caches(recorder, message->why_warm_caches);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_FATAL_ERROR:
		recorder_abort(recorder, "Process %d was stopped: %s.", peer->shown_pid,
			       message->fatal_error);
		return acknowledge_when_stored(peer);
	default:
		return window_messages_take(&peer->window, peer->channel, message);
	}
}

static void on_end(void *owner, int error)
{
	struct peer *peer = owner;
	struct session *session = peer->session;

	peer->error = error;
	g_hash_table_remove(session->peers, GSIZE_TO_POINTER(peer->token));
	shutdown_go_on_if_alone(session->shutdown);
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
	peer->shown_pid = session_pid_of_member(session, peer->pid);
	peer_lease_init(&peer->lease, session, peer->token, peer->pid);
	peer->source_ids.functions = peer->functions = g_ptr_array_new();
	peer->range_lists = g_ptr_array_new_with_free_func(message_free);
	intake_init(&peer->intake, session);
	window_init(&peer->window);
	peer->channel = channel_create(session->loop, fd, &handlers, peer);
	peer->relay = (struct relay){ .session = session,
				      .agent = peer->channel,
				      .ticket = peer->token,
				      .window = &peer->window };
	peer->preparation = evtimer_new(session->loop, prepare_for_device, peer);
	peer->pidfd = (int)syscall(SYS_pidfd_open, peer->pid, 0);
	if (peer->pidfd >= 0) {
		peer->death = event_new(session->loop, peer->pidfd, EV_READ, on_death, peer);
		event_add(peer->death, NULL);
	}
	g_hash_table_insert(session->peers, GSIZE_TO_POINTER(peer->token), peer);
}

static bool has_said_goodbye(const struct peer *peer)
{
	for (size_t i = 0; i < SESSION_MEMORY_SENDERS; i++)
		if (peer->flags->expects_more[i])
			return false;
	return !peer->window.launches->len && !peer->outstanding;
}

static void note_losses(const struct peer *peer)
{
	const struct session *session = peer->session;
	const Acu__Settings *settings = session->request->settings;
	struct recorder *recorder = session->recorder;

	/* With every launch that was asked for, no end loses any, be it by --kill or otherwise. */
	if (settings->filter->count && session->run_launch_count >= settings->filter->count)
		return;
	if (peer->error)
		recorder_note(recorder, true, "Process %d is no longer profiled: %s.",
			      peer->shown_pid, g_strerror(-peer->error));
	else if (peer->flags->is_link_broken)
		recorder_note(recorder, true,
			      "Process %d lost its connection to acud, so its later launches are "
			      "missing.",
			      peer->shown_pid);
	else if (settings->trace_kinds && (peer->phase == TRACING || !has_said_goodbye(peer)))
		recorder_note(recorder, true,
			      "Process %d ended without finishing its trace, so its last events "
			      "may be missing.",
			      peer->shown_pid);
	else if (!has_said_goodbye(peer))
		recorder_note(recorder, true,
			      "Process %d ended before its last launches were measured.",
			      peer->shown_pid);
}

void peer_destroy(void *data)
{
	struct peer *peer = data;
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;

	take_unsent_launches(peer);
	if (peer->phase != AWAITING_HELLO)
		note_losses(peer);
	end.missing_reason = "the process ended before its counters were read";
	window_record(&peer->window, &peer->intake, &end);
	peer_lease_finish(&peer->lease);
	window_finish(&peer->window);
	intake_finish(&peer->intake);
	if (peer->pidfd >= 0) {
		event_free(peer->death);
		close(peer->pidfd);
	}
	event_free(peer->preparation);
	channel_destroy(peer->channel);
	message_free(peer->inspected);
	g_ptr_array_unref(peer->functions);
	g_ptr_array_unref(peer->range_lists);
	g_free(peer);
}
