#include "client/run/rank_socket.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/base/signals.h"
#include "proto/attach_socket.h"
#include "proto/message.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

#define PACKET_MAX_BYTES (64 << 10)
#define LOOK_INTERVAL_US 50000
/* For a rank's first word. */
#define PATIENCE_SECONDS 30
/* For a launcher's word of the last rank's end, which a user can turn off. */
#define END_PATIENCE_SECONDS 3

/* Hosts may share a network namespace, as containers do. */
static char *make_prefix(const Acu__HostPlan *plan, const char *step)
{
	uint64_t place = hash_text(HASH_START, g_get_host_name());

	return g_strdup_printf("acu-%.40s-%" G_GINT64_MODIFIER "x-", plan->token,
			       step ? hash_text(place, step) : place);
}

static char *make_name(const Acu__HostPlan *plan, const struct rank_group *group)
{
	g_autofree char *prefix = make_prefix(plan, group ? group->step : NULL);

	return group ? g_strdup_printf("%s%" G_GINT64_MODIFIER "x", prefix, group->devices)
		     : g_strconcat(prefix, "first", NULL);
}

static socklen_t make_address(struct sockaddr_un *address, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	g_strlcpy(address->sun_path + 1, name, sizeof(address->sun_path) - 1);
	return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}

static void send_packet(int fd, const ProtobufCMessage *message)
{
	size_t size;
	g_autofree uint8_t *bytes = message_pack(message, 0, &size);

	send(fd, bytes, size, MSG_NOSIGNAL);
}

static void *receive_packet(int fd, const ProtobufCMessageDescriptor *type, int flags)
{
	g_autofree uint8_t *bytes = g_malloc(PACKET_MAX_BYTES);
	ssize_t size = recv(fd, bytes, PACKET_MAX_BYTES, flags);

	return size > 0 ? message_unpack(type, bytes, size) : NULL;
}

int rank_socket_listen(const Acu__HostPlan *plan, const struct rank_group *group)
{
	g_autofree char *name = make_name(plan, group);
	struct sockaddr_un address;
	socklen_t length = make_address(&address, name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || (!bind(fd, (struct sockaddr *)&address, length) && !listen(fd, SOMAXCONN)))
		return fd;
	close(fd);
	return -1;
}

static Acu__SessionGrant *ask(const char *name, const Acu__RankEvent *event)
{
	struct sockaddr_un address;
	socklen_t length = make_address(&address, name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	auto_message Acu__SessionMessage *answer = NULL;

	if (fd < 0)
		return NULL;
	if (!connect(fd, (struct sockaddr *)&address, length) && attach_socket_has_peer(fd, 0)) {
		send_packet(fd, &event->base);
		answer = receive_packet(fd, &acu__session_message__descriptor, 0);
	}
	close(fd);
	return answer && answer->kind_case == ACU__SESSION_MESSAGE__KIND_GRANT
		       ? g_steal_pointer(&answer->grant)
		       : NULL;
}

Acu__SessionGrant *rank_socket_ask(const Acu__HostPlan *plan, const struct rank_group *group,
				   const Acu__RankEvent *event)
{
	g_autofree char *name = make_name(plan, group);

	return ask(name, event);
}

void rank_socket_tell_of_end(const Acu__HostPlan *plan, const char *step,
			     const Acu__RankEvent *event)
{
	g_autofree char *prefix = make_prefix(plan, step);
	g_autofree char *sockets = NULL;

	g_file_get_contents("/proc/net/unix", &sockets, NULL, NULL);
	/* Each connection has its listener's name too. */
	g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (const char *found = sockets; found && (found = strstr(found, prefix)); found++) {
		char *name = g_strndup(found, strcspn(found, "\n"));

		if (g_hash_table_add(told, name))
			message_free(ask(name, event));
	}
}

static bool has_running_ranks(struct rank_server *server)
{
	for (guint i = server->running->len; i--;)
		if (kill(g_array_index(server->running, pid_t, i), 0))
			g_array_remove_index_fast(server->running, i);
	return server->running->len > 0;
}

static void answer_rank(struct rank_server *server, int fd)
{
	/* A rank speaks as soon as it has connected. */
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_SECONDS * 1000);

	auto_message Acu__RankEvent *event =
		receive_packet(fd, &acu__rank_event__descriptor, MSG_DONTWAIT);
	if (event && event->process && (pid_t)event->process->pid > 0 && !event->has_ended) {
		g_array_append_vals(server->running, &(pid_t){ (pid_t)event->process->pid }, 1);
		g_ptr_array_add(server->ranks, g_steal_pointer(&event->process));
		server->expects_end |= event->will_tell_of_end;
		send_packet(fd, MESSAGE_OF(Acu__SessionMessage, ACU__SESSION_MESSAGE, GRANT, grant,
					   (Acu__SessionGrant *)server->grant));
	} else if (event && server->ranks->len && !has_running_ranks(server)) {
		/* Slurm kills what is left of a step, so this waits until acu has exited. */
		server->has_heard_last_end = true;
		return;
	}
	close(fd);
}

static void on_connection(int listener, short events, void *data)
{
	struct rank_server *server = data;
	int fd = events & EV_READ ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;

	if (fd >= 0 && attach_socket_has_peer(fd, 0))
		answer_rank(server, fd);
	else if (fd >= 0)
		close(fd);
	/* A rank that has ended is forgotten before its pid can come round again. */
	if (has_running_ranks(server))
		event_add(server->listener, &(struct timeval){ .tv_sec = 1 });
}

void rank_server_start(struct rank_server *server, struct event_base *loop, int fd)
{
	if (fd < 0)
		return;
	server->running = g_array_new(false, false, sizeof(pid_t));
	server->listener = event_new(loop, fd, EV_READ | EV_PERSIST, on_connection, server);
	event_add(server->listener, NULL);
}

void rank_server_stop(struct rank_server *server)
{
	if (!server->listener)
		return;

	int fd = event_get_fd(server->listener);
	g_clear_pointer(&server->listener, event_free);
	close(fd);
	g_array_unref(server->running);
}

void rank_server_kill(struct rank_server *server)
{
	if (server->listener && has_running_ranks(server))
		for (guint i = 0; i < server->running->len; i++)
			kill(g_array_index(server->running, pid_t, i), SIGKILL);
}

int rank_server_wait(struct rank_server *server, int signal_fd)
{
	struct event_base *loop = event_get_base(server->listener);
	int64_t last_seen_ns = clock_now_ns();

	while (!server->has_heard_last_end) {
		event_base_loopexit(loop, &(struct timeval){ .tv_usec = LOOK_INTERVAL_US });
		event_base_dispatch(loop);

		int interruption = signals_take_interruption(signal_fd);
		if (interruption)
			return interruption;
		if (has_running_ranks(server))
			last_seen_ns = clock_now_ns();
		else if ((server->ranks->len && !server->expects_end) ||
			 clock_now_ns() - last_seen_ns >
				 (server->ranks->len ? END_PATIENCE_SECONDS : PATIENCE_SECONDS) *
					 NS_PER_SECOND)
			break;
	}
	return 0;
}
