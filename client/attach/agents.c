#include "client/attach/agents.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/attach/injection.h"
#include "client/attach/mappings.h"
#include "client/attach/process.h"
#include "client/base/notice.h"
#include "client/base/signals.h"
#include "proto/attach_socket.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"
#include "proto/support/prefixes.h"

#define DRIVER_NAME "libcuda.so"
#define LOADING_SECONDS 10
/* An agent may wait for a capture to end, and then for the sampler or for the GPU. */
#define ANSWER_SECONDS 30
#define WHY_NOT_BEGUN                                                                     \
	"its trace has not begun in " G_STRINGIFY(                                        \
		ANSWER_SECONDS) " s. CUPTI first waits for the work that it has queued, " \
				"so try again once that has ended"

enum stage {
	BEGINNING,
	TRACING,
	ENDED,
	/* Its process has ended too, or it has refused. */
	GONE,
};

struct agent {
	struct agents *all;
	pid_t pid;
	int fd;
	enum stage stage;
	struct event *input;
};

static void agent_destroy(void *data)
{
	struct agent *agent = data;

	g_clear_pointer(&agent->input, event_free);
	close(agent->fd);
	g_free(agent);
}

static void add_prefix_of(const GArray *mappings, const char *library)
{
	const struct mapping *mapping = mappings ? mappings_find_name(mappings, library) : NULL;
	g_autoptr(GRegex) below =
		g_regex_new("/(nvidia/.*|(targets/[^/]*/)?lib(64)?/[^/]*)$", G_REGEX_RAW, 0, NULL);
	g_autofree char *prefix =
		mapping ? g_regex_replace_literal(below, mapping->path, -1, 0, "", 0, NULL) : NULL;

	if (prefix && !g_str_equal(prefix, mapping->path))
		prefixes_add(&prefix, 1);
}

char **agents_read_command(pid_t pid, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *text = NULL;
	struct stat status;
	size_t length;

	if (stat(path, &status) || !g_file_get_contents(path, &text, &length, NULL) || !length) {
		failure_set(error, "There is no process %d.", pid);
		return NULL;
	}
	if (status.st_uid != geteuid()) {
		failure_set(error,
			    "Process %d belongs to uid %u, or keeps debuggers out. Run acu as the "
			    "user who runs it.",
			    pid, status.st_uid);
		return NULL;
	}
	/* A process that sets its title pads it with empty words. */
	while (length > 1 && !text[length - 1])
		length--;
	for (size_t at = 0; at < length; at += strlen(text + at) + 1)
		g_strv_builder_add(words, text + at);

	g_autoptr(GArray) mappings = mappings_read(pid);
	add_prefix_of(mappings, "libcupti.so");
	add_prefix_of(mappings, "libcudart.so");
	return g_strv_builder_end(words);
}

/* `own` and `path` are acu's and the process's way to one thing. */
static bool is_shared(pid_t pid, const char *own, const char *prefix, const char *path)
{
	g_autofree char *other = g_strdup_printf("/proc/%d/%s%s", pid, prefix, path);
	struct stat a, b;

	return !stat(own, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool sees_file(pid_t pid, const char *path)
{
	return is_shared(pid, path, "root", path);
}

static int try_to_connect(pid_t pid)
{
	struct sockaddr_un address;
	socklen_t length = attach_socket_address(&address, pid);
	const struct timeval patience = { .tv_sec = ANSWER_SECONDS };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (fd < 0 ||
	    (!connect(fd, (struct sockaddr *)&address, length) && attach_socket_has_peer(fd, pid)))
		return fd;
	close(fd);
	return -1;
}

/* False without a reason if it has not started CUDA. */
static bool may_load_agent(pid_t pid, const char *library, GError **why)
{
	g_autoptr(GArray) driver_threads = process_list_driver_threads(pid);

	if (!driver_threads->len)
		return false;
	if (process_is_filtered(pid))
		return fail(why,
			    "it has a seccomp filter that acu has not, which might end it; start "
			    "it under acu --monitor");
	return (is_shared(pid, "/proc/self/ns/pid", "ns/", "pid") &&
		is_shared(pid, "/proc/self/ns/net", "ns/", "net") && sees_file(pid, library)) ||
	       fail(why, "it runs in another container or sandbox; run acu in there");
}

/* Returns -1 with a clause, or without one if it has not started CUDA. */
static int connect_to(pid_t pid, const char *library, GError **why)
{
	if (process_is_stopped(pid)) {
		failure_set(why, "it is stopped; continue it first");
		return -1;
	}

	int fd = try_to_connect(pid);
	if (fd >= 0 || !may_load_agent(pid, library, why) || !injection_start(pid, library, why))
		return fd;
	for (int64_t end_ns = clock_now_ns() + LOADING_SECONDS * NS_PER_SECOND;
	     (fd = try_to_connect(pid)) < 0 && clock_now_ns() < end_ns && !kill(pid, 0);)
		clock_sleep_ns(NS_PER_MS);
	if (fd < 0 && kill(pid, 0))
		failure_set(why, "it has ended");
	else if (fd < 0)
		failure_set(
			why,
			"it has not loaded acu's agent within %d s; start it under acu --monitor",
			LOADING_SECONDS);
	return fd;
}

static int receive_answer(int fd)
{
	int answer;
	ssize_t size = recv(fd, &answer, sizeof(answer), 0);

	return size == sizeof(answer) ? answer : size < 0 && errno == EAGAIN ? ETIMEDOUT : ESRCH;
}

static void add_refusal(struct agents *agents, pid_t pid, const char *why)
{
	g_ptr_array_add(agents->refusals,
			g_strdup_printf("Process %d cannot be attached: %s.", pid, why));
}

static const char *describe_answer(int answer)
{
	switch (answer) {
	case EBUSY:
		return "another acu has it; wait for that to end";
	case EACCES:
		return "it keeps debuggers out";
	case ESRCH:
		return "it has ended";
	case ETIMEDOUT:
		return "its agent does not answer";
	default:
		return "it cannot reach acud, as from a sandbox with a /tmp of its own; use the "
		       "service, or set TMPDIR to a folder that both see";
	}
}

static void reach(struct agents *agents, pid_t pid, const char *library)
{
	g_autoptr(GArray) mappings = mappings_read(pid);
	g_autoptr(GError) why = NULL;

	if (!mappings && errno == EACCES)
		add_refusal(agents, pid, "it is another user's, or keeps debuggers out");
	if (!mappings || !mappings_find_name(mappings, DRIVER_NAME))
		return;

	const struct agent agent = { agents, pid, .fd = connect_to(pid, library, &why) };
	int answer = why ? 0 : agent.fd < 0 ? ENODEV : receive_answer(agent.fd);
	if (!why && !answer) {
		g_ptr_array_add(agents->list, g_memdup2(&agent, sizeof(agent)));
		return;
	}
	if (answer != ENODEV)
		add_refusal(agents, pid, why ? why->message : describe_answer(answer));
	if (agent.fd >= 0)
		close(agent.fd);
}

bool agents_reach(struct agents *agents, const GArray *pids, GError **error)
{
	g_autofree char *library = layout_find(LAYOUT_AGENT, error);

	*agents = (struct agents){ g_ptr_array_new_with_free_func(agent_destroy),
				   g_ptr_array_new_with_free_func(g_free) };
	for (guint i = 0; library && i < pids->len; i++)
		if (g_array_index(pids, pid_t, i) != getpid())
			reach(agents, g_array_index(pids, pid_t, i), library);
	if (!library || agents->list->len)
		return library != NULL;
	if (agents->refusals->len)
		return fail(error, "%s", (char *)agents->refusals->pdata[0]);
	return fail(
		error,
		"Process %d%s not started CUDA, and acu attaches to nothing else. Try again once "
		"it has, or run the program under acu.",
		g_array_index(pids, pid_t, 0),
		pids->len > 1 ? " and its descendants have" : " has");
}

static void on_input(int fd, short events, void *data)
{
	struct agent *agent = data;
	int answer = receive_answer(fd);
	(void)events;

	if (answer && agent->stage == BEGINNING)
		add_refusal(agent->all, agent->pid, describe_answer(answer));
	agent->stage = !answer ? TRACING : answer == ECANCELED ? ENDED : GONE;
	if (answer)
		event_del(agent->input);
}

static void on_signal(int fd, short events, void *is_interrupted)
{
	(void)events;
	*(bool *)is_interrupted |= signals_take_interruption(fd) != 0;
}

static void on_timeout(int fd, short events, void *is_over)
{
	(void)fd, (void)events;
	*(bool *)is_over = true;
}

static guint count_before(const struct agents *agents, enum stage stage)
{
	guint count = 0;

	for (guint i = 0; i < agents->list->len; i++)
		count += ((struct agent *)agents->list->pdata[i])->stage < stage;
	return count;
}

/* Returns whether all have come so far. 0 ms set no limit, and `is_lost` may be NULL. */
static bool await_stage(const struct agents *agents, struct event_base *loop, enum stage stage,
			uint64_t limit_ms, const bool *is_interrupted, const bool *is_lost)
{
	bool is_over = false;
	const struct timeval limit = { (time_t)(limit_ms / 1000), (long)(limit_ms % 1000 * 1000) };
	struct event *timeout = evtimer_new(loop, on_timeout, &is_over);

	if (limit_ms)
		evtimer_add(timeout, &limit);
	while (count_before(agents, stage) && !is_over && !*is_interrupted &&
	       !(is_lost && *is_lost))
		event_base_loop(loop, EVLOOP_ONCE);
	event_free(timeout);
	return !count_before(agents, stage);
}

/* Its worker has not heard of it, and so cannot tell that it is missing. */
static void give_up_on_silent(struct agents *agents, const char *why)
{
	for (guint i = agents->list->len; i-- > 0;) {
		const struct agent *agent = agents->list->pdata[i];

		if (agent->stage == BEGINNING) {
			add_refusal(agents, agent->pid, why);
			g_ptr_array_remove_index(agents->list, i);
		}
	}
}

bool agents_trace(struct agents *agents, struct event_base *loop, const char *agent_socket,
		  uint64_t duration_ms, int signal_fd, const bool *is_session_lost)
{
	const uint64_t answer_ms = ANSWER_SECONDS * 1000UL;
	struct attach_request request = { .limit_ms = duration_ms ? duration_ms + answer_ms : 0 };
	bool is_interrupted = false;
	struct event *signals =
		event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, &is_interrupted);

	event_add(signals, NULL);
	g_strlcpy(request.agent_socket, agent_socket, sizeof(request.agent_socket));
	for (guint i = 0; i < agents->list->len; i++) {
		struct agent *agent = agents->list->pdata[i];

		send(agent->fd, &request, sizeof(request), MSG_NOSIGNAL);
		agent->input = event_new(loop, agent->fd, EV_READ | EV_PERSIST, on_input, agent);
		event_add(agent->input, NULL);
	}
	await_stage(agents, loop, TRACING, answer_ms, &is_interrupted, is_session_lost);
	if (!*is_session_lost)
		give_up_on_silent(agents, is_interrupted
						  ? "acu was interrupted before its trace began"
						  : WHY_NOT_BEGUN);

	guint count = count_before(agents, ENDED);
	if (count && !is_interrupted && !*is_session_lost)
		notice(NOTICE_PROGRESS, "Attached to %u process%s%s", count, count == 1 ? "" : "es",
		       duration_ms ? "" : "; Ctrl-C ends the trace");
	await_stage(agents, loop, ENDED, duration_ms, &is_interrupted, is_session_lost);
	for (guint i = 0; i < agents->list->len; i++)
		shutdown(((struct agent *)agents->list->pdata[i])->fd, SHUT_WR);
	is_interrupted = false;
	await_stage(agents, loop, ENDED, answer_ms, &is_interrupted, NULL);
	event_free(signals);

	bool are_gone = count && !count_before(agents, GONE);
	g_ptr_array_set_size(agents->list, 0);
	return are_gone;
}

void agents_finish(struct agents *agents)
{
	g_clear_pointer(&agents->list, g_ptr_array_unref);
	g_clear_pointer(&agents->refusals, g_ptr_array_unref);
}
