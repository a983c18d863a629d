#include "agent/session/attachment.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/base/private_thread.h"
#include "agent/base/threads.h"
#include "agent/link/link.h"
#include "agent/session/session.h"
#include "proto/attach_socket.h"
#include "proto/service_socket.h"
#include "proto/support/clock.h"

#define BACKLOG 8
#define EXIT_PATIENCE_NS (10 * NS_PER_SECOND)
#define POLL_MS 1000

/* It belongs to the listening thread. The functions named *_job run on `private`. */
struct listener {
	struct private_thread private;
	int fd;
	int client;
	int answer;
	/* 0 for none. */
	int64_t deadline_ns;
	struct attach_request request;
	/* Dispatch counts are to resume, once the service is back. */
	bool awaits_service;
};

static struct {
	const struct attachable *runtime;
	/* A forked child has no thread of its parent's. */
	_Atomic pid_t listening_pid;
	atomic_bool is_active;
	/* A session is beginning or ending. */
	atomic_bool is_switching;
	atomic_bool is_stopped;
} process;

static void bind_job(void *data)
{
	struct listener *listener = data;
	struct sockaddr_un address;
	socklen_t length = attach_socket_address(&address, getpid());
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, length) && !listen(fd, BACKLOG))
		listener->fd = fd;
	else if (fd >= 0)
		close(fd);
}

static void answer(int fd, int number)
{
	send(fd, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* A process that keeps debuggers out keeps acu out too. */
static int accept_own_user(const struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0) {
		clock_sleep_ns(POLL_MS * NS_PER_MS);
	} else if (!attach_socket_has_peer(fd, 0) || prctl(PR_GET_DUMPABLE) != 1) {
		answer(fd, EACCES);
		close(fd);
		return -1;
	}
	return fd;
}

static bool has_client(const struct listener *listener)
{
	return poll(&(struct pollfd){ listener->fd, .events = POLLIN }, 1, POLL_MS) > 0;
}

static bool reaches_service(void)
{
	int fd = service_socket_path() ? service_socket_connect(service_socket_path(), 1) : -1;

	return fd >= 0 && !close(fd);
}

/* Ends with a client, or without one as the service is back. */
static void accept_job(void *data)
{
	struct listener *listener = data;

	listener->client = -1;
	do
		if (!listener->awaits_service || has_client(listener))
			listener->client = accept_own_user(listener);
		else if (reaches_service())
			return;
	while (listener->client < 0);
}

/* Gives the answer, and turns other clients away until this one has said more or hung up. */
static void answer_job(void *data)
{
	const struct listener *listener = data;
	struct pollfd fds[] = { { listener->client, .events = POLLIN },
				{ listener->fd, .events = POLLIN } };

	answer(listener->client, listener->answer);
	while (!listener->answer && !fds[0].revents &&
	       (!listener->deadline_ns || clock_now_ns() < listener->deadline_ns)) {
		int other = poll(fds, COUNT_OF(fds), POLL_MS) > 0 && !fds[0].revents
				    ? accept_own_user(listener)
				    : -1;

		if (other >= 0) {
			answer(other, EBUSY);
			close(other);
		}
	}
}

static void receive_job(void *data)
{
	struct listener *listener = data;
	struct attach_request *request = &listener->request;

	if (recv(listener->client, request, sizeof(*request), MSG_DONTWAIT) != sizeof(*request))
		listener->answer = EPROTO;
	request->agent_socket[sizeof(request->agent_socket) - 1] = '\0';
}

static void hang_up_job(void *data)
{
	const struct listener *listener = data;

	answer(listener->client, ECANCELED);
	close(listener->client);
}

/* The exit handler sets its flag before it reads ours, so one of us sees the other. */
static bool begin_switch(void)
{
	process.is_switching = true;
	if (process.is_stopped)
		process.is_switching = false;
	return process.is_switching;
}

static bool counts_dispatches(void)
{
	return link_is_for_dispatch_counts() || link_wants_dispatch_counts();
}

static void resume_dispatch_counts(struct listener *listener)
{
	listener->awaits_service = false;
	if (!begin_switch())
		return;
	if (link_is_for_dispatch_counts() && !link_is_up())
		acu_session_end();
	session_resume_dispatch_counts();
	process.is_switching = false;
}

static void hold_session(struct listener *listener)
{
	const struct attach_request *request = &listener->request;
	bool was_counting =
		listener->awaits_service || (link_is_for_dispatch_counts() && link_is_up());

	if (!begin_switch())
		return;
	process.is_active = counts_dispatches() || !link_has_session();
	if (counts_dispatches())
		acu_session_end();
	if (!link_has_session())
		process.runtime->inject();
	listener->answer = -acu_session_begin(request->agent_socket);
	process.is_switching = false;
	if (request->limit_ms)
		listener->deadline_ns =
			clock_now_ns() + (int64_t)(request->limit_ms & UINT32_MAX) * NS_PER_MS;
	private_thread_run(&listener->private, answer_job, listener);
	if (!begin_switch())
		return;
	if (!listener->answer)
		acu_session_end();
	process.is_active = false;
	process.is_switching = false;
	if (!was_counting)
		return;
	resume_dispatch_counts(listener);
	listener->awaits_service = !link_is_up();
}

static int why_not_now(void)
{
	if (!begin_switch())
		return ESRCH;

	bool has_started = !link_is_disowned() && process.runtime->has_started();
	process.is_switching = false;
	if (!has_started)
		return ENODEV;
	return link_has_session() && !counts_dispatches() ? EBUSY : 0;
}

static void *serve(void *unused)
{
	struct listener listener = { .fd = -1 };
	(void)unused;

	pthread_detach(pthread_self());
	private_thread_run(&listener.private, bind_job, &listener);
	while (listener.fd >= 0) {
		private_thread_run(&listener.private, accept_job, &listener);
		if (listener.client < 0) {
			resume_dispatch_counts(&listener);
			continue;
		}
		listener.answer = why_not_now();
		listener.deadline_ns = 0;
		private_thread_run(&listener.private, answer_job, &listener);
		private_thread_run(&listener.private, receive_job, &listener);
		if (!listener.answer)
			hold_session(&listener);
		/* acu would take that for the end, though the exit still delivers events. */
		if (!process.is_stopped)
			private_thread_run(&listener.private, hang_up_job, &listener);
	}
	private_thread_stop(&listener.private);
	return NULL;
}

void attachment_listen(const struct attachable *runtime)
{
	pthread_t thread;

	if (atomic_exchange(&process.listening_pid, getpid()) == getpid())
		return;
	process.runtime = runtime;
	process.is_active = process.is_switching = false;
	if (!threads_start(&thread, serve, NULL))
		process.listening_pid = 0;
}

bool attachment_is_possible(void)
{
	return process.listening_pid == getpid();
}

bool attachment_is_active(void)
{
	return process.is_active;
}

void attachment_stop_for_exit(void)
{
	int64_t deadline_ns = clock_now_ns() + EXIT_PATIENCE_NS;

	if (atomic_exchange(&process.is_stopped, true))
		return;
	while (attachment_is_possible() && process.is_switching && clock_now_ns() < deadline_ns)
		clock_sleep_ns(NS_PER_MS);
}

bool attachment_is_stopped(void)
{
	return process.is_stopped;
}
