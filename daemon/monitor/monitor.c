#include "daemon/monitor/monitor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/monitor/caller.h"
#include "daemon/monitor/lease.h"
#include "daemon/session_folder.h"
#include "daemon/worker/worker.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

struct supervised_worker {
	struct event_base *loop;
	struct lease_table *leases;
	struct channel *channel;
	char *folder;
	GPid pid;
};

static void on_lease_event(void *owner, uint64_t ticket, Acu__LeaseEvent__State state)
{
	struct supervised_worker *worker = owner;
	Acu__LeaseEvent event = ACU__LEASE_EVENT__INIT;

	event.ticket = ticket;
	event.state = state;
	caller_send(&(struct caller){ .worker = worker->channel },
		    (Acu__MonitorMessage)MESSAGE_WITH(ACU__MONITOR_MESSAGE, LEASE, lease, &event));
}

static int on_request(void *owner, void *message)
{
	struct supervised_worker *worker = owner;
	const Acu__MonitorRequest *request = message;

	switch (request->kind_case) {
	case ACU__MONITOR_REQUEST__KIND_ACQUIRE:
		return lease_acquire(worker->leases, worker, request->acquire->ticket,
				     request->acquire->device_uuid);
	case ACU__MONITOR_REQUEST__KIND_RELEASE:
		lease_release(worker->leases, worker, request->release);
		return 0;
	default:
		return -EPROTO;
	}
}

static void on_worker_end(void *owner, int error)
{
	struct supervised_worker *worker = owner;

	if (error)
		kill(worker->pid, SIGKILL);
	event_base_loopbreak(worker->loop);
}

static void on_stop_signal(int signal_number, short events, void *data)
{
	const struct supervised_worker *worker = data;
	(void)events;

	kill(worker->pid, signal_number);
}

static bool start_worker(struct supervised_worker *worker, int client_fd, GError **error)
{
	static const struct channel_handlers handlers = { &acu__monitor_request__descriptor,
							  on_request, on_worker_end };
	int pair[2];

	worker->folder = session_folder_create(error);
	if (!worker->folder)
		return false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return fail(error, "cannot make a socket pair: %s", g_strerror(errno));

	const char *command[] = { "/proc/self/exe", "acud", "--worker", worker->folder, NULL };
	const int from[] = { client_fd, pair[1] };
	const int to[] = { WORKER_CLIENT_FD, WORKER_MONITOR_FD };
	bool started = g_spawn_async_with_pipes_and_fds(
		NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, NULL,
		NULL, -1, -1, -1, from, to, COUNT_OF(from), &worker->pid, NULL, NULL, NULL, error);
	close(pair[1]);
	worker->channel = channel_create(worker->loop, pair[0], &handlers, worker);
	return started;
}

static int supervise(struct supervised_worker *worker)
{
	static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct event *watches[COUNT_OF(stop_signals)];
	int status = 0;

	for (size_t i = 0; i < COUNT_OF(watches); i++) {
		watches[i] = evsignal_new(worker->loop, stop_signals[i], on_stop_signal, worker);
		event_add(watches[i], NULL);
	}
	event_base_dispatch(worker->loop);
	waitpid(worker->pid, &status, 0);
	for (size_t i = 0; i < COUNT_OF(watches); i++)
		event_free(watches[i]);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int monitor_run(int client_fd)
{
	static const struct lease_policy policy = { on_lease_event, backend_device_node,
						    LEASE_WAIT_SECONDS * 1000 };
	struct supervised_worker worker = { .loop = event_base_new() };
	g_autoptr(GError) error = NULL;
	int status = EXIT_FAILURE;

	worker.leases = lease_table_create(worker.loop, &policy);
	bool started = start_worker(&worker, client_fd, &error);
	close(client_fd);
	if (started)
		status = supervise(&worker);
	else
		fprintf(stderr, "acud: %s\n", error->message);

	lease_table_destroy(worker.leases);
	channel_destroy(worker.channel);
	if (worker.folder)
		session_folder_remove(worker.folder);
	g_free(worker.folder);
	event_base_free(worker.loop);
	return status;
}
