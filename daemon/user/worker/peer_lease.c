#include "daemon/user/worker/peer_lease.h"

#include <errno.h>
#include <pwd.h>

#include "daemon/base/process.h"

#define RETRY_US 100000

bool peer_lease_is_held(const struct peer_lease *lease)
{
	return lease->phase == LEASE_HELD || lease->phase == LEASE_WANTED;
}

bool peer_lease_has_counters(const struct peer_lease *lease)
{
	return peer_lease_is_held(lease) || lease->phase == LEASE_FORFEIT;
}

static int ask(struct peer_lease *lease)
{
	Acu__LeaseRequest request = ACU__LEASE_REQUEST__INIT;

	lease->phase = LEASE_ASKED;
	request.ticket = lease->ticket;
	request.device_uuid = lease->device->report->uuid;
	request.pid = lease->pid;
	return ASK_SUPERVISOR(lease->session, ACQUIRE, acquire, &request);
}

int peer_lease_request(struct peer_lease *lease, uint32_t device_id)
{
	const GPtrArray *devices = lease->session->devices;

	if (lease->phase == LEASE_FORFEIT)
		peer_lease_release(lease, NO_LEASE);
	if (device_id >= devices->len || lease->phase != NO_LEASE)
		return -EPROTO;
	lease->device = devices->pdata[device_id];
	return ask(lease);
}

void peer_lease_release(struct peer_lease *lease, enum lease_phase next)
{
	if (lease->phase != NO_LEASE)
		ASK_SUPERVISOR(lease->session, RELEASE, release, lease->ticket);
	lease->phase = next;
	g_clear_pointer(&lease->counter_keeper, g_free);
	if (next == LEASE_PARKED)
		evtimer_add(lease->retry, &(struct timeval){ .tv_usec = RETRY_US });
	else
		evtimer_del(lease->retry);
}

void peer_lease_forfeit(struct peer_lease *lease)
{
	/* There the counters are acud's, and go with the lease. */
	if (lease->device->plan.is_device_wide)
		peer_lease_release(lease, NO_LEASE);
	else
		ASK_SUPERVISOR(lease->session, FORFEIT, forfeit, lease->ticket);
	lease->phase = LEASE_FORFEIT;
}

static bool must_park(const struct peer_lease *lease)
{
	const struct session *session = lease->session;

	return session->is_suspended || process_is_halted(lease->pid) ||
	       process_is_halted(session->client_pid);
}

static void on_retry(int fd, short events, void *data)
{
	struct peer_lease *lease = data;
	(void)fd, (void)events;

	if (must_park(lease))
		return;
	evtimer_del(lease->retry);
	ask(lease);
}

static char *describe_keeper(const struct session *session, const Acu__CounterKeeper *keeper)
{
	const struct passwd *account = getpwuid(keeper->uid);
	pid_t pid = session_pid_of_stranger(session, (pid_t)keeper->pid);
	GString *text = g_string_new("a process");

	if (pid)
		g_string_printf(text, "process %d", pid);
	if (account)
		g_string_append_printf(text, " of %s", account->pw_name);
	else if (keeper->uid != UID_UNKNOWN)
		g_string_append_printf(text, " of uid %u", keeper->uid);
	g_string_append(text, keeper->is_stopped ? " is stopped, and holds the counters"
						 : " holds the counters beyond its lease");
	return g_string_free(text, false);
}

bool peer_lease_on_event(struct peer_lease *lease, const Acu__LeaseEvent *event)
{
	Acu__LeaseEvent__State state = event->state;

	if (peer_lease_is_held(lease) && state == ACU__LEASE_EVENT__STATE__WANTED)
		lease->phase = LEASE_WANTED;
	if (peer_lease_is_held(lease) && state == ACU__LEASE_EVENT__STATE__EXPIRED)
		lease->phase = LEASE_FORFEIT;
	if (lease->phase != LEASE_ASKED || (state != ACU__LEASE_EVENT__STATE__GRANTED &&
					    state != ACU__LEASE_EVENT__STATE__TIMED_OUT &&
					    state != ACU__LEASE_EVENT__STATE__DENIED))
		return false;
	if (must_park(lease)) {
		peer_lease_release(lease, LEASE_PARKED);
		return false;
	}
	lease->phase = state == ACU__LEASE_EVENT__STATE__GRANTED ? LEASE_HELD : NO_LEASE;
	if (lease->phase == LEASE_HELD && event->keeper)
		lease->counter_keeper = describe_keeper(lease->session, event->keeper);
	return true;
}

void peer_lease_init(struct peer_lease *lease, struct session *session, uint64_t ticket, pid_t pid)
{
	*lease = (struct peer_lease){ session, ticket, pid,
				      .retry = event_new(session->loop, -1, EV_PERSIST, on_retry,
							 lease) };
	g_ptr_array_add(session->leases, lease);
}

void peer_lease_finish(struct peer_lease *lease)
{
	peer_lease_release(lease, NO_LEASE);
	event_free(lease->retry);
	g_ptr_array_remove_fast(lease->session->leases, lease);
}
