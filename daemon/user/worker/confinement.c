#include "daemon/user/worker/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/cgroup.h"
#include "daemon/base/credentials.h"
#include "daemon/base/process.h"
#include "daemon/user/worker/worker.h"
#include "proto/frame.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"

#define OOM_SCORE "500"
#define OUTSIDE_FORMAT "acud: a worker of uid %u stays outside its job, and gets no device: %s\n"
#define MOVE_POLL_NS (200 * NS_PER_US)
/* How protobuf begins a ClientMessage of that kind. */
#define COUNTING_TAG \
	(ACU__CLIENT_MESSAGE__KIND_COUNTING << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

/* The child that stays root to move the worker into its caller's job, or 0. */
static pid_t mover;
/* Only then does what the worker may open say what the job may. */
static bool is_in_job;

/* The caller may have ended and left its number to a stranger, or to another worker. */
static char *read_groups_of(const struct credentials *caller)
{
	g_autofree char *groups = cgroup_read(caller->pid);
	struct process_facts facts;

	return process_read_uid(caller->pid) == caller->uid && process_read(caller->pid, &facts) &&
			       !facts.is_ending && facts.parent != getppid()
		       ? g_steal_pointer(&groups)
		       : NULL;
}

static bool start_to_join_job(const struct credentials *caller, GError **why)
{
	const pid_t worker = getpid();
	g_autofree char *theirs = read_groups_of(caller);
	g_autofree char *ours = cgroup_read(worker);
	GError *error = NULL;

	/* An ordinary user's service has nothing to give that its user lacks. */
	is_in_job = geteuid() || (theirs && !g_strcmp0(theirs, ours));
	if (!is_in_job && !theirs)
		fprintf(stderr, OUTSIDE_FORMAT, caller->uid, "acud cannot see the caller");
	if (is_in_job || !theirs)
		return true;
	mover = fork();
	if (mover)
		return mover > 0 || fail(why, "cannot join the job of uid %u: %s", caller->uid,
					 g_strerror(errno));
	if (!cgroup_move(worker, theirs, &error))
		fprintf(stderr, OUTSIDE_FORMAT, caller->uid, error->message);
	_exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

static bool become_caller(void)
{
	g_autoptr(GError) error = NULL;
	struct credentials caller;

	/* If memory runs out, the kernel should pick a worker and not the supervisor. */
	g_file_set_contents_full("/proc/self/oom_score_adj", OOM_SCORE, -1, 0, 0, NULL);
	if (!credentials_of_peer(&caller, WORKER_CLIENT_FD, &error) ||
	    !start_to_join_job(&caller, &error) || !credentials_assume(&caller, &error))
		fprintf(stderr, "acud: %s\n", error->message);
	credentials_finish(&caller);
	return !error;
}

bool confinement_enter(bool becomes_caller)
{
	if (becomes_caller && !become_caller())
		return false;
	prctl(PR_SET_NAME, "acud-worker");
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* Vendor libraries may run helpers, which their user could then debug. */
	for (int fd = WORKER_SUPERVISOR_FD; fd <= WORKER_COUNTS_FD; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return true;
}

/* It looks at one byte, which cannot subvert the worker as a whole message might. */
static bool is_client_monitored(void)
{
	uint8_t start[FRAME_GREETING_BYTES + FRAME_HEADER_BYTES + 1];

	return recv(WORKER_CLIENT_FD, start, sizeof(start), MSG_PEEK | MSG_DONTWAIT) ==
		       sizeof(start) &&
	       start[sizeof(start) - 1] == COUNTING_TAG;
}

/* But not for a monitored process, as each of a job's would be held up. It needs no device. */
static void await_move(void)
{
	int status = EXIT_FAILURE;

	while (mover && !waitpid(mover, &status, WNOHANG)) {
		if (is_client_monitored()) {
			signal(SIGCHLD, SIG_IGN);
			waitpid(mover, NULL, WNOHANG);
			return;
		}
		clock_sleep_ns(MOVE_POLL_NS);
	}
	is_in_job |= !status;
}

/* access() obeys control groups too, and unlike open() wakes no device. */
static bool is_denied(const char *node)
{
	return access(node, R_OK | W_OK) && (errno == EPERM || errno == EACCES);
}

static GPtrArray *list_devices_of(const struct backend *backend, const Acu__MachineDevices *machine)
{
	GPtrArray *listing = g_ptr_array_new();

	for (size_t i = 0; i < machine->n_devices; i++)
		if (g_str_equal(machine->devices[i]->backend, backend->name))
			g_ptr_array_add(listing, machine->devices[i]);
	return listing;
}

int confinement_on_devices(struct session *session, const Acu__MachineDevices *machine)
{
	g_autoptr(GPtrArray) uuids = g_ptr_array_new();
	Acu__DeniedDevices denied = ACU__DENIED_DEVICES__INIT;

	if (session->machine || session->platform.listings->len)
		return -EPROTO;
	session->machine = message_copy(&machine->base);
	for (const struct backend *const *backend = backends; *backend; backend++)
		g_ptr_array_add(session->platform.listings,
				list_devices_of(*backend, session->machine));

	await_move();
	for (size_t i = 0; i < machine->n_devices; i++) {
		const Acu__MachineDevice *device = machine->devices[i];

		if (is_in_job && !is_denied(device->node))
			continue;
		g_ptr_array_add(uuids, device->uuid);
		for (size_t j = 0; j < device->n_instances; j++)
			g_ptr_array_add(uuids, device->instances[j]);
	}
	denied.is_outside_job = !is_in_job;
	denied.n_uuids = uuids->len;
	denied.uuids = (char **)uuids->pdata;
	return ASK_SERVICE(session, DENIED, denied, &denied);
}

const char *confinement_explain_denial(void)
{
	return is_in_job ? "acud gives no counters of a device that acu's own job or user may not "
			   "open."
			 : "acud gives no counters, as it could not join this job's control groups "
			   "to learn which devices the job may open; see its log.";
}

bool confinement_admits_paths(const struct session *session)
{
	return !session->is_of_service ||
	       (!session->client_depth && process_shares_root(session->client_pid));
}
