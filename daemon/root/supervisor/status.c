#include "daemon/root/supervisor/status.h"

#include "config.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

static uint64_t seconds_since(int64_t ns)
{
	return (clock_now_ns() - ns) / NS_PER_SECOND;
}

static bool is_listed(const struct supervised *session)
{
	return session->command && session->entry.state != UNDECLARED && !session->why_ended;
}

static void add_session(GPtrArray *sessions, const struct supervised *session, uid_t asker)
{
	Acu__SessionStatus *status = g_new(Acu__SessionStatus, 1);

	acu__session_status__init(status);
	status->id = session->caller.id;
	status->uid = session->caller.uid;
	status->seconds = seconds_since(session->arrived_ns);
	status->is_private = asker && asker != session->caller.uid;
	status->is_queued = session->entry.state == QUEUED;
	status->is_monitored = session->entry.state == MONITORED;
	status->memory_bytes = session->entry.memory.own_bytes;
	if (!status->is_private) {
		status->pid = session->caller.pid;
		status->command = session->command;
		status->job = session->job;
	}
	g_ptr_array_add(sessions, status);
}

static void add_claim(GPtrArray *claims, const struct lease_claim *claim)
{
	const struct supervised *session = claim->owner;
	Acu__ClaimStatus *status = g_new(Acu__ClaimStatus, 1);

	acu__claim_status__init(status);
	status->device_uuid = (char *)claim->uuid;
	status->session = session->caller.id;
	status->uid = claim->user;
	status->is_held = claim->is_held;
	status->is_forfeit = claim->is_forfeit;
	status->is_stopped = (claim->is_held || claim->is_forfeit) &&
			     session->requests->lease_policy.is_stopped(claim);
	status->seconds = seconds_since(claim->since_ns);
	status->clock_holders = clocks_holder_count(session->requests->clocks, claim->uuid);
	g_ptr_array_add(claims, status);
}

/* Only root and a session's own user learn its process and its command line. */
static void send_status(const struct supervised *asker)
{
	const struct requests *requests = asker->requests;
	g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) leases = lease_table_claims(requests->leases);
	Acu__Status status = ACU__STATUS__INIT;
	Acu__ServiceAnswer answer = MESSAGE_WITH(ACU__SERVICE_ANSWER, STATUS, status, &status);

	for (const GList *link = requests->sessions.head; link; link = link->next)
		if (is_listed(link->data))
			add_session(sessions, link->data, asker->caller.uid);
	for (guint i = 0; i < MIN(leases->len, STATUS_MAX_CLAIMS); i++)
		add_claim(claims, leases->pdata[i]);
	status.version = ACU_VERSION;
	status.watch_method = (char *)watch_method(requests->watch);
	status.rights = (Acu__Rights *)&asker->caller.rights;
	status.n_sessions = sessions->len;
	status.sessions = (Acu__SessionStatus **)sessions->pdata;
	status.n_claims = claims->len;
	status.claims = (Acu__ClaimStatus **)claims->pdata;
	CALLER_SEND(&asker->caller, SERVICE, service, &answer);
}

/* Returns why not, or NULL. */
static const char *end_session(const struct supervised *asker, uint64_t id)
{
	uid_t user = asker->caller.uid;

	for (GList *link = asker->requests->sessions.head; link; link = link->next) {
		struct supervised *session = link->data;

		if (session->caller.id != id || !is_listed(session))
			continue;
		if (user && user != session->caller.uid)
			return "Only root may end another user's session.";
		if (session->entry.state == MONITORED)
			return "That is a monitored process, which would only connect again.";
		session->why_ended = user == session->caller.uid
					     ? "its user ran acu --end-session"
					     : "an administrator ran acu --end-session";
		return NULL;
	}
	return "There is no such session; see acu --status.";
}

void status_answer(const struct supervised *asker, const Acu__StatusQuery *query)
{
	const char *why_not = query->end_session ? end_session(asker, query->end_session) : NULL;
	Acu__ServiceAnswer refusal =
		MESSAGE_WITH(ACU__SERVICE_ANSWER, REFUSAL, refusal, (char *)why_not);

	if (query->end_session)
		caller_log(&asker->caller, "%s the end of session %" PRIu64,
			   why_not ? "refused" : "granted", query->end_session);
	if (why_not)
		CALLER_SEND(&asker->caller, SERVICE, service, &refusal);
	else
		send_status(asker);
}
