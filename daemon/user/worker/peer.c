#include "daemon/user/worker/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/user/worker/conditions.h"
#include "daemon/user/worker/peer_parts.h"
#include "daemon/user/worker/shutdown.h"
#include "daemon/user/worker/tracing.h"

/* Time to read a dead process's last messages when a forked child keeps its socket open. */
#define LAST_WORDS_US 200000

int peer_reply(struct peer *peer, Acu__WorkerReply message)
{
	return channel_send(peer->channel, &message.base);
}

int peer_refuse(struct peer *peer, const char *why)
{
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, REFUSAL, refusal,
							       (char *)why));
}

int peer_acknowledge(struct peer *peer)
{
	Acu__Ack ack = ACU__ACK__INIT;

	ack.lease_wanted = peer->lease_wanted || peer->is_lease_forfeit;
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, ACK, ack, &ack));
}

int peer_acknowledge_when_stored(struct peer *peer)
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
	peer_acknowledge(peer);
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
		struct process_flags *flags = &session->filter_stats.memory->processes[slot];

		if (!g_hash_table_find(session->peers, has_flags, flags))
			return memset(flags, 0, sizeof(*flags));
	}
	return NULL;
}

static int on_fatal_error(struct peer *peer, const char *why)
{
	recorder_abort(peer->session->recorder, "Process %d was stopped: %s.", peer->pid, why);
	return peer_acknowledge_when_stored(peer);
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
		return peer_refuse(peer, "another protocol version");
	}
	if (!usable)
		return peer_refuse(peer, "no such back end");
	if (!peer->flags && !(peer->flags = take_slot(session))) {
		recorder_note(session->recorder, true,
			      "Process %d is not profiled: a session holds %d processes at a time.",
			      peer->pid, SESSION_MEMORY_PROCESSES);
		return peer_refuse(peer, "too many processes");
	}
	if (!peer->is_introduced) {
		intake_introduce(&peer->intake, peer->pid, hello);
		conditions_on_process(session->conditions, peer->pid);
	}
	peer->is_introduced = true;
	peer->is_tracing = session->request->settings->trace_kinds;
	welcome.settings = session->request->settings;
	welcome.counts_path = session->counts_path;
	welcome.slot = peer->flags - session->filter_stats.memory->processes;
	welcome.binary_folder = session->request->binary_folder;
	welcome.driver_library = usable->setup.driver_library;
	welcome.tools_library = usable->setup.tools_library;
	welcome.has_opaque_modules = usable->setup.has_opaque_modules;
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, WELCOME, welcome,
							       &welcome));
}

static int on_message(void *owner, void *data)
{
	struct peer *peer = owner;
	struct recorder *recorder = peer->session->recorder;
	const Acu__AgentMessage *message = data;

	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_HELLO)
		return on_hello(peer, message->hello);
	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_WHY_UNPROFILED) {
		recorder_note(recorder, true, "Process %d is not profiled: %s.", peer->pid,
			      message->why_unprofiled);
		return 0;
	}
	if (!peer->is_introduced)
		return -EPROTO;

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_DEVICE:
		return peer_on_device(peer, message->device);
	case ACU__AGENT_MESSAGE__KIND_FUNCTION:
		return peer_on_function(peer, message->function);
	case ACU__AGENT_MESSAGE__KIND_RANGE_LIST:
		g_ptr_array_add(peer->range_lists, message_copy(&message->range_list->base));
		return 0;
	case ACU__AGENT_MESSAGE__KIND_SEEN_RANGE:
		filter_stats_add_range(&peer->session->filter_stats, message->seen_range);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_BATCH:
		return peer_on_batch(peer, message->batch);
	case ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE:
		return peer_request_lease(peer, message->lease_device);
	case ACU__AGENT_MESSAGE__KIND_LEASE_CHECK:
		return peer_acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_LEASE_RELEASE:
		return peer_release_lease(peer);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_LAUNCH:
		return peer_on_window_launch(peer, message->window_launch);
	case ACU__AGENT_MESSAGE__KIND_COUNTERS:
		return window_add_counters(&peer->window, message->counters);
	case ACU__AGENT_MESSAGE__KIND_SOURCE_VALUES:
		return peer_on_source_values(peer, message->source_values);
	case ACU__AGENT_MESSAGE__KIND_PASSES_END:
		peer_take_head_start(-1, 0, peer);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_DURATIONS_CHECK:
		return peer_on_durations_check(peer);
	case ACU__AGENT_MESSAGE__KIND_HOST_ACCESS_CHECK:
		return peer_on_host_access_check(peer);
	case ACU__AGENT_MESSAGE__KIND_WINDOW_END:
		event_del(peer->head_start);
		window_record(&peer->window, &peer->intake, message->window_end);
		return peer_acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_SAMPLING:
		return peer->inspected ? -EPROTO
				       : relay_step(&peer->relay, peer->leased, message->sampling);
	case ACU__AGENT_MESSAGE__KIND_HANG:
		return peer_on_hang(peer, message->hang);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_START:
		return peer_on_process_counters_start(peer, message->process_counters_start);
	case ACU__AGENT_MESSAGE__KIND_PROCESS_COUNTERS_END:
		return peer_on_process_counters_end(peer, message->process_counters_end);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		return tracing_record(peer->session, peer->intake.process, message->trace)
			       ? peer_acknowledge_when_stored(peer)
			       : -EPROTO;
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		peer->is_tracing = false;
		return peer_acknowledge(peer);
	case ACU__AGENT_MESSAGE__KIND_NOTE:
		recorder_note(recorder, message->note->partial, "%s", message->note->text);
		return peer_acknowledge_when_stored(peer);
	case ACU__AGENT_MESSAGE__KIND_WHY_WARM_CACHES:
		recorder_warm_caches(recorder, message->why_warm_caches);
		return 0;
	case ACU__AGENT_MESSAGE__KIND_FATAL_ERROR:
		return on_fatal_error(peer, message->fatal_error);
	default:
		return -EPROTO;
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
	peer->source_ids.functions = peer->functions = g_ptr_array_new();
	peer->range_lists = g_ptr_array_new_with_free_func(message_free);
	intake_init(&peer->intake, session);
	window_init(&peer->window);
	peer->head_start = evtimer_new(session->loop, peer_take_head_start, peer);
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
		recorder_note(recorder, true, "Process %d is no longer profiled: %s.", peer->pid,
			      g_strerror(-peer->error));
	else if (peer->flags->is_link_broken)
		recorder_note(recorder, true,
			      "Process %d lost its connection to acud, so its later launches are "
			      "missing.",
			      peer->pid);
	else if (settings->trace_kinds && (peer->is_tracing || !has_said_goodbye(peer)))
		recorder_note(recorder, true,
			      "Process %d ended without finishing its trace, so its last events "
			      "may be missing.",
			      peer->pid);
	else if (!has_said_goodbye(peer))
		recorder_note(recorder, true,
			      "Process %d ended before its last launches were measured.",
			      peer->pid);
}

void peer_destroy(void *data)
{
	struct peer *peer = data;
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;

	if (peer->is_introduced)
		note_losses(peer);
	end.missing_reason = "the process ended before its counters were read";
	window_record(&peer->window, &peer->intake, &end);
	peer_release_lease(peer);
	event_free(peer->head_start);
	window_finish(&peer->window);
	process_counters_finish(&peer->process_counters);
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
