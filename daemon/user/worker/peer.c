#include "daemon/user/worker/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/user/passes/source_values.h"
#include "daemon/user/passes/window.h"
#include "daemon/user/worker/agent_records.h"
#include "daemon/user/worker/catalogue.h"
#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/confinement.h"
#include "daemon/user/worker/live.h"
#include "daemon/user/worker/peer_devices.h"
#include "daemon/user/worker/peer_launches.h"
#include "daemon/user/worker/peer_lease.h"
#include "daemon/user/worker/relay.h"
#include "daemon/user/worker/shutdown.h"

/* Time to read a dead process's last messages when a forked child keeps its socket open. */
#define LAST_WORDS_US 200000
#define AFTER_WELCOME_US 1000

static void end_wait_for_barrier(void *token, void *data, void *unused)
{
	struct peer *peer = data;
	(void)token, (void)unused;

	if (peer->awaits_barrier)
		peer_acknowledge(peer);
	peer->awaits_barrier = false;
}

void peer_on_stored(struct session *session, size_t token)
{
	struct peer *peer = peer_find(session, token);

	if (peer && peer->barriers && !--peer->barriers)
		end_wait_for_barrier(NULL, peer, NULL);
}

void peer_skip_barriers(struct session *session)
{
	g_hash_table_foreach(session->peers, end_wait_for_barrier, NULL);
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
	struct peer *peer = peer_find(session, event->ticket);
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
	held_launches_follow_lease(&peer->intake.held, false);
	if (peer_lease_is_held(&peer->lease))
		peer_acknowledge(peer);
	else
		peer_refuse(peer, "no lease");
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
	ASK_SUPERVISOR(session, EXPECT_LEASE, expect_lease, true);

	int turn = catalogue_begin_loading(session);
	peer->usable->backend->prepare_counters(peer->usable);
	catalogue_end_loading(turn);
	platform_count_listed(&session->platform, &(uint32_t){ 0 });
}

/* Once it has flags. */
static size_t slot_of(const struct peer *peer)
{
	return peer->flags - peer->session->filter_stats.processes;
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
		return peer_refuse(peer, "another protocol version");
	}
	if (!usable && session->platform.incomplete)
		recorder_note(session->recorder, true, "Process %d is not profiled: %s.",
			      peer->shown_pid, session->platform.why_incomplete);
	if (!usable)
		return peer_refuse(peer, "no such back end");
	if (!peer->flags && !(peer->flags = take_slot(session))) {
		recorder_note(session->recorder, true,
			      "Process %d is not profiled: a session holds %d processes at a time.",
			      peer->shown_pid, SESSION_MEMORY_PROCESSES);
		return peer_refuse(peer, "too many processes");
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
	welcome.slot = slot_of(peer);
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

static int on_durations_check(struct peer *peer)
{
	g_autoptr(GArray) launches = window_durations(&peer->window);
	Acu__Durations durations = ACU__DURATIONS__INIT;

	durations.n_launches = launches->len;
	durations.launches = (void *)launches->data;
	return TELL_AGENT(peer->channel, DURATIONS, durations, &durations);
}

static int on_host_access_check(struct peer *peer, const Acu__HostAccessCheck *check)
{
	g_autoptr(GArray) unproven =
		check->is_of_replay ? window_list_host_access_of_replay(&peer->window)
				    : window_check_host_access(&peer->window, check->is_one_range);
	Acu__HostAccess access = ACU__HOST_ACCESS__INIT;

	access.n_ranges = unproven->len;
	access.ranges = (uint32_t *)unproven->data;
	return TELL_AGENT(peer->channel, HOST_ACCESS, host_access, &access);
}

static int on_repeats_check(struct peer *peer)
{
	g_autoptr(GArray) launches = window_find_repeats(&peer->window);
	Acu__Repeats repeats = ACU__REPEATS__INIT;

	repeats.n_launches = launches->len;
	repeats.launches = (void *)launches->data;
	return TELL_AGENT(peer->channel, REPEATS, repeats, &repeats);
}

/* What an agent sends and asks while it replays a window. */
static int on_window_message(struct peer *peer, const Acu__AgentMessage *message)
{
	const Acu__Span whole = { .count = peer->window.launches->len, .passes = UINT32_MAX };

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_COUNTERS:
		return window_add_counters(&peer->window, message->counters);
	case ACU__AGENT_MESSAGE__KIND_SPAN:
		return window_add_span(&peer->window, message->span);
	case ACU__AGENT_MESSAGE__KIND_PASSES_END:
		return window_add_span(&peer->window, &whole);
	case ACU__AGENT_MESSAGE__KIND_REPEATS_CHECK:
		return on_repeats_check(peer);
	case ACU__AGENT_MESSAGE__KIND_DURATIONS_CHECK:
		return on_durations_check(peer);
	case ACU__AGENT_MESSAGE__KIND_HOST_ACCESS_CHECK:
		return on_host_access_check(peer, message->host_access_check);
	default:
		return -EPROTO;
	}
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
		return peer_on_device(peer, message->device);
	case ACU__AGENT_MESSAGE__KIND_FUNCTION:
		return peer_on_function(peer, message->function);
	case ACU__AGENT_MESSAGE__KIND_RANGE_LIST:
		g_ptr_array_add(peer->range_lists, message_copy(&message->range_list->base));
		return 0;
	case ACU__AGENT_MESSAGE__KIND_CALLER:
		agent_records_add_caller(&peer->intake, message->caller);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_SEEN_RANGE:
		filter_stats_add_range(&peer->session->filter_stats, message->seen_range);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_BATCH:
		return peer_on_batch(peer, message->batch);
	case ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE:
		held_launches_follow_lease(&peer->intake.held, true);
		return peer_lease_request(&peer->lease, message->lease_device);
	case ACU__AGENT_MESSAGE__KIND_LEASE_CHECK:
		return peer_acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_LEASE_RELEASE:
		peer_lease_release(&peer->lease, NO_LEASE);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_PLAN_REQUEST:
		return peer_on_plan_request(peer, message->plan_request);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCH:
		return peer_on_window_launch(peer, message->window_launch);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCHES:
		return peer_on_window_launches(peer, message->window_launches.data,
					       message->window_launches.len);
	case ACU__AGENT_MESSAGE__KIND_SOURCE_VALUES:
		return peer_on_source_values(peer, message->source_values);
	case ACU__AGENT_MESSAGE__KIND_UPCOMING_CODE:
		return peer_on_upcoming_code(peer, message->upcoming_code);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_END:
		window_record(&peer->window, &peer->intake, message->window_end);
		return peer_acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_SAMPLING:
		return peer->inspected
			       ? -EPROTO
			       : relay_step(&peer->relay, peer->lease.device, message->sampling);
	case ACU__AGENT_MESSAGE__KIND_HANG:
		return on_hang(peer, message->hang);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_START:
		return peer_on_process_counters_start(peer, message->process_counters_start);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_END:
		return peer_on_process_counters_end(peer, message->process_counters_end);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		if (peer->flags && peer->session->live)
			live_note_devices(peer->session->live, slot_of(peer), message->trace);
		return agent_records_add_trace(peer->session, peer->intake.process, message->trace)
			       ? peer_acknowledge_when_stored(peer)
			       : -EPROTO;
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		peer->phase = PROFILING;
		return peer_acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_PROGRESS_CHECK:
		window_announce(&peer->window, &peer->intake);
		return peer_acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_NOTE:
		recorder_add_note(recorder, message->note);
		return peer_acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_WHY_WARM_CACHES:
		recorder_warm_caches(recorder, message->why_warm_caches);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_FATAL_ERROR:
		recorder_abort(recorder, "Process %d was stopped: %s.", peer->shown_pid,
			       message->fatal_error);
		return peer_acknowledge_when_stored(peer);
	default:
		return on_window_message(peer, message);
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
	peer->begun_launches = peer_create_begun_launches();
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

	peer_take_unsent_launches(peer);
	if (peer->phase != AWAITING_HELLO)
		note_losses(peer);
	end.missing_reason = "the process ended before its counters were read";
	window_record(&peer->window, &peer->intake, &end);
	peer_finish_begun_launches(peer);
	if (peer->flags && peer->session->live)
		live_forget_process(peer->session->live, slot_of(peer));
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
