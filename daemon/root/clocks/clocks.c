#include "daemon/root/clocks/clocks.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/base/process.h"
#include "daemon/root/clocks/journal.h"
#include "proto/support/failure.h"
#include "proto/support/spawn.h"

/* A pidfd. Unlike a socket, it ends only after the supervisor's locks have been dropped. */
#define SUPERVISOR_FD (PARENT_FD + 1)

#define ANSWER(caller, ...)                 \
	CALLER_SEND(caller, CLOCKS, clocks, \
		    &(Acu__ClockAnswer)MESSAGE_WITH(ACU__CLOCK_ANSWER, __VA_ARGS__))

/* This daemon's lock on the clocks of one device. */
struct clock_lock {
	const char *folder;
	struct managed_device *device;
	int entry_fd;
	/* A set of struct caller. */
	GHashTable *holders;
};

struct clocks {
	struct watch *watch;
	const struct clock_policy *policy;
	/* Of struct managed_device. Open while there is a lock, so that releasing needs nothing. */
	GPtrArray *devices;
	/* Of struct clock_lock, by UUID. */
	GHashTable *locks;
	GPid keeper;
};

static bool is_running(GPid pid)
{
	return pid && !waitpid(pid, NULL, WNOHANG);
}

/* What ends the supervisor, its process group or all that is called acud must spare the keeper. */
static void shelter(void *unused)
{
	(void)unused;
	setpgid(0, 0);
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
}

/* Starts one unless `*pid` still runs. */
static bool keeper_ensure(GPid *pid, const char *state_folder, GError **why)
{
	g_autoptr(GError) error = NULL;

	if (is_running(*pid))
		return true;
	*pid = 0;

	int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	if (self >= 0) {
		int fd = spawn_acud((struct spawn){ "--clock-keeper", state_folder,
						    .name = "acu-keeper", .prepare = shelter,
						    .fds = &self, .fd_count = 1 },
				    pid, &error);

		if (fd >= 0)
			close(fd);
		close(self);
	}
	return *pid || fail(why, "acud cannot start the process that would release them (%s)",
			    error ? error->message : g_strerror(errno));
}

int clocks_run_keeper(const char *state_folder)
{
	struct pollfd supervisor = { .fd = SUPERVISOR_FD, .events = POLLIN };

	prctl(PR_SET_NAME, "acu-keeper");
	while (poll(&supervisor, 1, -1) < 0 && errno == EINTR)
		continue;
	if (!(supervisor.revents & POLLIN))
		return EXIT_FAILURE;
	clocks_recover(state_folder);
	return EXIT_SUCCESS;
}

/* An embedded daemon has no log, and its user must hear of this too. */
static void settle(const char *folder, struct managed_device *device)
{
	g_autoptr(GError) why = NULL;

	if (!journal_settle(folder, device, &why))
		fprintf(stderr, "acud: the clocks of device %u may still be locked: %s\n",
			device->index, why->message);
}

void clocks_recover(const char *state_folder)
{
	if (!journal_has_entries(state_folder))
		return;

	g_autoptr(GPtrArray) devices = backend_open_devices(NULL);
	for (guint i = 0; i < devices->len; i++)
		settle(state_folder, devices->pdata[i]);
}

static void lock_destroy(void *data)
{
	struct clock_lock *lock = data;

	/* A child between fork and exec has the descriptor too. */
	flock(lock->entry_fd, LOCK_UN);
	close(lock->entry_fd);
	settle(lock->folder, lock->device);
	g_hash_table_unref(lock->holders);
	g_free(lock);
}

struct clocks *clocks_create(struct watch *watch, const struct clock_policy *policy)
{
	struct clocks *clocks = g_new(struct clocks, 1);

	if (policy->is_allowed)
		clocks_recover(policy->state_folder);
	*clocks = (struct clocks){ watch, policy,
				   .locks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
								  lock_destroy) };
	return clocks;
}

static const GPtrArray *open_devices(struct clocks *clocks)
{
	if (!clocks->devices)
		clocks->devices = backend_open_devices(NULL);
	return clocks->devices;
}

static void close_devices_if_idle(struct clocks *clocks)
{
	if (!g_hash_table_size(clocks->locks))
		g_clear_pointer(&clocks->devices, g_ptr_array_unref);
}

void clocks_destroy(struct clocks *clocks)
{
	g_hash_table_unref(clocks->locks);
	g_clear_pointer(&clocks->devices, g_ptr_array_unref);
	if (is_running(clocks->keeper) && !kill(clocks->keeper, SIGKILL))
		process_reap_briefly(clocks->keeper);
	g_free(clocks);
}

static const char *why_not_allowed(const struct clocks *clocks, const struct caller *caller)
{
	if (*caller->rights.why_no_clocks)
		return caller->rights.why_no_clocks;
	return clocks->policy->is_allowed ? NULL : "acud's configuration lets nobody set clocks";
}

static struct clock_lock *start_lock(struct clocks *clocks, const char *uuid, GError **why)
{
	struct managed_device *device = backend_find_device(open_devices(clocks), uuid);
	const char *folder = clocks->policy->state_folder;

	if (!device) {
		failure_set(why, "the device does not answer");
		return NULL;
	}

	int fd = keeper_ensure(&clocks->keeper, folder, why) ? journal_lock(folder, device, why)
							     : -1;
	if (fd < 0)
		return NULL;

	struct clock_lock *lock = g_new(struct clock_lock, 1);
	*lock = (struct clock_lock){ folder, device, fd, g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(clocks->locks, device->uuid, lock);
	return lock;
}

static struct clock_lock *join_lock(struct clocks *clocks, const struct caller *caller,
				    const char *uuid, GError **why)
{
	const char *refusal = why_not_allowed(clocks, caller);
	struct clock_lock *lock = g_hash_table_lookup(clocks->locks, uuid);

	if (refusal || (refusal = watch_why_not_on_device(clocks->watch, caller, uuid))) {
		failure_set(why, "%s", refusal);
		return NULL;
	}
	if (lock || (lock = start_lock(clocks, uuid, why)))
		g_hash_table_add(lock->holders, (void *)caller);
	return lock;
}

static void on_lock(struct clocks *clocks, const struct caller *caller, const char *uuid)
{
	Acu__ClockOutcome outcome = ACU__CLOCK_OUTCOME__INIT;
	g_autoptr(GError) why = NULL;
	const struct clock_lock *lock = join_lock(clocks, caller, uuid, &why);

	if (lock) {
		struct gauge_reading now[GAUGE_COUNT];

		lock->device->operations->read_clock_gauges(lock->device, now);
		/* An unknown clock is NaN, which fmax() turns into the answer's 0. */
		outcome.core_mhz = (unsigned)fmax(now[GAUGE(CORE_MHZ)].value, 0);
		outcome.memory_mhz = (unsigned)fmax(now[GAUGE(MEMORY_MHZ)].value, 0);
		caller_log(caller, "base clocks granted on device %u", lock->device->index);
	} else {
		outcome.refusal = why->message;
		caller_log(caller, "base clocks refused: %s", why->message);
	}
	ANSWER(caller, LOCK, lock, &outcome);
}

static bool is_chosen(const Acu__ClockReset *request, unsigned index)
{
	for (size_t i = 0; i < request->n_devices; i++)
		if (request->devices[i] == index)
			return true;
	return !request->n_devices;
}

static Acu__ClockOutcome *reset_device(const struct clocks *clocks, const struct caller *caller,
				       struct managed_device *device)
{
	Acu__ClockOutcome outcome = ACU__CLOCK_OUTCOME__INIT;
	g_autoptr(GError) why = NULL;

	outcome.device = device->index;
	if (caller_is_denied(caller, device->uuid)
		    ? fail(&why, "%s", caller->why_denied)
		    : journal_reset(clocks->policy->state_folder, device, &why)) {
		caller_log(caller, "clock reset granted on device %u", device->index);
	} else {
		outcome.refusal = why->message;
		caller_log(caller, "clock reset refused on device %u: %s", device->index,
			   why->message);
	}
	return message_copy(&outcome.base);
}

static void reset(struct clocks *clocks, const struct caller *caller,
		  const Acu__ClockReset *request)
{
	g_autoptr(GPtrArray) outcomes = g_ptr_array_new_with_free_func(message_free);
	Acu__ClockResetOutcome outcome = ACU__CLOCK_RESET_OUTCOME__INIT;
	const char *refusal = why_not_allowed(clocks, caller);

	if (refusal) {
		outcome.refusal = (char *)refusal;
		caller_log(caller, "clock reset refused: %s", refusal);
	}
	for (guint i = 0; !refusal && i < open_devices(clocks)->len; i++) {
		struct managed_device *device = clocks->devices->pdata[i];

		/* A job that resets all devices means its own. */
		if (is_chosen(request, device->index) &&
		    (request->n_devices || !caller_is_denied(caller, device->uuid)))
			g_ptr_array_add(outcomes, reset_device(clocks, caller, device));
	}
	outcome.n_devices = outcomes->len;
	outcome.devices = (Acu__ClockOutcome **)outcomes->pdata;
	ANSWER(caller, RESET, reset, &outcome);
}

int clocks_on_request(struct clocks *clocks, const struct caller *caller,
		      const Acu__ClockRequest *request)
{
	if (request->kind_case == ACU__CLOCK_REQUEST__KIND_LOCK_UUID)
		on_lock(clocks, caller, request->lock_uuid);
	else if (request->kind_case == ACU__CLOCK_REQUEST__KIND_RESET)
		reset(clocks, caller, request->reset);
	else
		return -EPROTO;
	close_devices_if_idle(clocks);
	return 0;
}

static gboolean leave_lock(void *uuid, void *data, void *caller)
{
	const struct clock_lock *lock = data;
	(void)uuid;

	g_hash_table_remove(lock->holders, caller);
	return !g_hash_table_size(lock->holders);
}

void clocks_remove_session(struct clocks *clocks, const struct caller *caller)
{
	g_hash_table_foreach_remove(clocks->locks, leave_lock, (void *)caller);
	close_devices_if_idle(clocks);
}

unsigned clocks_holder_count(const struct clocks *clocks, const char *uuid)
{
	const struct clock_lock *lock = g_hash_table_lookup(clocks->locks, uuid);

	return lock ? g_hash_table_size(lock->holders) : 0;
}
