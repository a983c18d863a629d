#include "agent/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/base/threads.h"
#include "agent/callers/callers.h"
#include "agent/ranges/ranges.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "agent/trace/trace.h"

/* CUDA and OpenCL. */
#define RUNTIMES_MAX 2

static struct {
	pthread_mutex_t lock;
	pthread_once_t once;
	const struct runtime *runtimes[RUNTIMES_MAX];
	size_t runtime_count;
} process = { PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT };

static void unlock_in_child(void)
{
	process.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

static void take_lock(void)
{
	pthread_once(&process.once, watch_forks);
	lock_take(&process.lock, LOCK_SESSION);
}

void session_add_runtime(const struct runtime *runtime)
{
	take_lock();
	if (process.runtime_count < RUNTIMES_MAX) {
		process.runtimes[process.runtime_count++] = runtime;
		if (link_has_session())
			runtime->begin();
	}
	lock_release(&process.lock, LOCK_SESSION);
}

static void begin_runtimes(void)
{
	ranges_begin_session();
	for (size_t i = 0; i < process.runtime_count; i++)
		process.runtimes[i]->begin();
}

static int begin_locked(const char *socket_path)
{
	if (link_is_disowned())
		return -ENOTSUP;
	if (link_has_session())
		return -EBUSY;

	int error = link_open(socket_path);
	if (!error)
		begin_runtimes();
	return error;
}

static int end_locked(void)
{
	if (link_is_disowned())
		return -ENOTSUP;
	if (!link_has_session())
		return -ENOTCONN;
	for (size_t i = 0; i < process.runtime_count; i++)
		process.runtimes[i]->end();
	callers_stop();
	ranges_end_session();
	trace_close();
	timed_launches_reset();
	function_reset();
	filter_reset();
	threads_stop_reader();
	link_close();
	return 0;
}

int acu_session_begin(const char *socket_path)
{
	take_lock();
	int error = socket_path ? begin_locked(socket_path) : -EINVAL;
	lock_release(&process.lock, LOCK_SESSION);
	return error;
}

int acu_session_end(void)
{
	take_lock();
	int error = end_locked();
	lock_release(&process.lock, LOCK_SESSION);
	return error;
}

void session_resume_dispatch_counts(void)
{
	take_lock();
	if (!link_has_session()) {
		link_follow_environment();
		begin_runtimes();
	}
	lock_release(&process.lock, LOCK_SESSION);
}

/* Out of the terminal's reach, with `fd` for its input. Returns 0 if that fails. */
static pid_t spawn_client(char *const *command, int fd)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, fd, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int error = posix_spawn(&pid, command[0], &files, &attributes, command, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return error ? 0 : pid;
}

static void borrow_locked(char *const *command, void (*greet)(void))
{
	char path[sizeof(struct sockaddr_un)] = "";
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return;

	pid_t pid = spawn_client(command, pair[1]);
	close(pair[1]);
	/* The path comes in one write. */
	if (TEMP_FAILURE_RETRY(read(pair[0], path, sizeof(path) - 1)) > 0 && !link_open(path)) {
		greet();
		link_close();
	}
	shutdown(pair[0], SHUT_RDWR);
	close(pair[0]);
	/* Its whole group, as the first process of a container gets acu's child back. */
	while (pid && TEMP_FAILURE_RETRY(waitpid(-pid, NULL, 0)) > 0)
		continue;
}

void session_borrow(char *const *command, void (*greet)(void))
{
	take_lock();
	if (!link_is_disowned() && !link_has_session())
		borrow_locked(command, greet);
	lock_release(&process.lock, LOCK_SESSION);
}

void session_join_trace(const Acu__Settings *settings)
{
	if (!trace_join(settings))
		return;
	ranges_join(settings->filter);
	if (settings->track_callers)
		callers_start(trace_has(ACU__TRACE_KIND__TRACE_OPERATOR) ? &trace_operators : NULL);
}

void session_finish_trace(void)
{
	ranges_trace_open_ones();
	trace_finish();
}
