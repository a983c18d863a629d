#include "daemon/root/supervisor/unit.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/root/log.h"

#define STATE_MAX_BYTES 64
#define LEAVING "LEAVING"

static _Noreturn void end_like(pid_t supervisor)
{
	int status = 0;

	waitpid(supervisor, &status, 0);
	if (WIFSIGNALED(status))
		log_line(LOG_ERR, "the supervisor died of signal %d", WTERMSIG(status));
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

static _Noreturn void stand_in(pid_t supervisor, int fd, const sigset_t *signals)
{
	struct pollfd sources[] = { { fd, POLLIN, 0 },
				    { signalfd(-1, signals, SFD_NONBLOCK), POLLIN, 0 } };
	struct signalfd_siginfo received;

	prctl(PR_SET_NAME, "acud-unit");
	for (;;) {
		char state[STATE_MAX_BYTES] = "";

		poll(sources, G_N_ELEMENTS(sources), -1);
		while (read(sources[1].fd, &received, sizeof(received)) > 0)
			kill(supervisor, (int)received.ssi_signo);
		if (!recv(fd, state, sizeof(state) - 1, MSG_DONTWAIT))
			end_like(supervisor);
		if (g_str_equal(state, LEAVING))
			_exit(EXIT_SUCCESS);
		if (*state)
			sd_notify(false, state);
	}
}

struct unit unit_enter(void)
{
	struct unit unit = { .fd = -1 };
	const pid_t main_pid = getpid();
	sigset_t signals, others;
	int pair[2];

	if (!g_getenv("NOTIFY_SOCKET"))
		return unit;
	sd_watchdog_enabled(true, &unit.watchdog_us);
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, &others);

	pid_t supervisor =
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) ? -1 : fork();
	if (supervisor < 0) {
		log_line(LOG_ERR, "cannot start the supervisor: %s", g_strerror(errno));
		_exit(EXIT_FAILURE);
	}
	close(pair[supervisor ? 1 : 0]);
	if (supervisor)
		stand_in(supervisor, pair[0], &signals);

	/* That is how the watchdog reaches a supervisor that hangs. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != main_pid)
		_exit(EXIT_FAILURE);
	sigprocmask(SIG_SETMASK, &others, NULL);

	g_autofree char *own = g_strdup_printf("%d", getpid());
	if (g_getenv("LISTEN_PID"))
		g_setenv("LISTEN_PID", own, true);
	unit.fd = pair[1];
	return unit;
}

void unit_notify(const struct unit *unit, const char *state)
{
	if (unit->fd >= 0)
		send(unit->fd, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void unit_leave(struct unit *unit)
{
	if (unit->fd < 0)
		return;
	prctl(PR_SET_PDEATHSIG, 0);
	unit_notify(unit, LEAVING);
	close(unit->fd);
	unit->fd = -1;
}
