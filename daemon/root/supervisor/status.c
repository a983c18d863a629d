#include "daemon/root/supervisor/status.h"

#include "config.h"
#include "daemon/root/supervisor/predecessors.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define ONLY_ROOT "Only root may end another user's session."

static uint64_t seconds_since(int64_t ns)
{
	return (clock_now_ns() - ns) / NS_PER_SECOND;
}

static bool is_listed(const struct supervised *session)
{
	return session->command && session->entry.state != UNDECLARED && !session->why_ended;
}

static void add_session(GPtrArray *sessions, const struct supervised *session)
{
	Acu__SessionStatus *status = g_new(Acu__SessionStatus, 1);

	acu__session_status__init(status);
	status->id = session->caller.id;
	status->uid = session->caller.uid;
	status->seconds = seconds_since(session->arrived_ns);
	status->is_queued = session->entry.state == QUEUED;
	status->is_monitored = session->entry.state == MONITORED;
	status->memory_bytes = session->entry.memory.own_bytes;
	status->pid = session->caller.pid;
	status->command = session->command;
	status->job = session->job;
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

/* Adds this supervisor's own to the two lists, and points `status` at them. */
static void complete(Acu__Status *status, const struct requests *requests, GPtrArray *sessions,
		     GPtrArray *claims)
{
	g_autoptr(GPtrArray) leases = lease_table_claims(requests->leases);

	for (const GList *link = requests->sessions.head; link; link = link->next)
		if (is_listed(link->data))
			add_session(sessions, link->data);
	for (guint i = 0; i < MIN(leases->len, STATUS_MAX_CLAIMS); i++)
		add_claim(claims, leases->pdata[i]);
	status->version = ACU_VERSION;
	status->n_sessions = sessions->len;
	status->sessions = (Acu__SessionStatus **)sessions->pdata;
	status->n_claims = MIN(claims->len, STATUS_MAX_CLAIMS);
	status->claims = (Acu__ClaimStatus **)claims->pdata;
}

/* Only root and a session's own user learn its process and its command line. */
static void keep_private(Acu__SessionStatus *session, uid_t asker)
{
	session->is_private = asker && asker != session->uid;
	if (!session->is_private)
		return;
	session->pid = 0;
	session->command = "";
	session->job = NULL;
}

static void send_status(const struct supervised *asker, const GPtrArray *predecessors,
			uint64_t ended)
{
	g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func(g_free);
	Acu__Status status = ACU__STATUS__INIT;

	for (guint i = 0; i < predecessors->len; i++) {
		const Acu__Status *theirs = ((struct predecessor *)predecessors->pdata[i])->status;

		for (size_t j = 0; j < theirs->n_sessions; j++)
			if (theirs->sessions[j]->id != ended)
				g_ptr_array_add(sessions, g_memdup2(theirs->sessions[j],
								    sizeof(Acu__SessionStatus)));
		for (size_t j = 0; j < theirs->n_claims; j++)
			g_ptr_array_add(claims,
					g_memdup2(theirs->claims[j], sizeof(Acu__ClaimStatus)));
	}
	complete(&status, asker->requests, sessions, claims);
	for (size_t i = 0; i < status.n_sessions; i++)
		keep_private(status.sessions[i], asker->caller.uid);
	status.watch_method = (char *)watch_method(asker->requests->watch);
	status.rights = (Acu__Rights *)&asker->caller.rights;
	CALLER_ANSWER(&asker->caller, STATUS, status, &status);
}

static void mark_as_ended(struct supervised *session, uid_t asker)
{
	session->why_ended = asker == session->caller.uid
				     ? "its user ran acu --end-session"
				     : "an administrator ran acu --end-session";
}

/* Returns why not, or NULL. */
static const char *end_earlier_session(const GPtrArray *predecessors, uint64_t id, uid_t user)
{
	for (guint i = 0; i < predecessors->len; i++) {
		const struct predecessor *predecessor = predecessors->pdata[i];

		for (size_t j = 0; j < predecessor->status->n_sessions; j++) {
			const Acu__SessionStatus *session = predecessor->status->sessions[j];

			if (session->id != id)
				continue;
			if (user && user != session->uid)
				return ONLY_ROOT;
			return predecessors_ask_to_end(predecessor, id, user)
				       ? NULL
				       : "acud cannot reach the earlier acud that has this "
					 "session.";
		}
	}
	return "There is no such session; see acu --status.";
}

/* Returns why not, or NULL. */
static const char *end_session(const struct supervised *asker, const GPtrArray *predecessors,
			       uint64_t id)
{
	uid_t user = asker->caller.uid;

	for (GList *link = asker->requests->sessions.head; link; link = link->next) {
		struct supervised *session = link->data;

		if (session->caller.id != id || !is_listed(session))
			continue;
		if (user && user != session->caller.uid)
			return ONLY_ROOT;
		if (session->entry.state == MONITORED)
			return "That is a monitored process, which would only connect again.";
		mark_as_ended(session, user);
		return NULL;
	}
	return end_earlier_session(predecessors, id, user);
}

void status_answer(const struct supervised *asker, const Acu__StatusQuery *query)
{
	g_autoptr(GPtrArray) predecessors = predecessors_read(asker->requests->folder);
	const char *why_not =
		query->end_session ? end_session(asker, predecessors, query->end_session) : NULL;

	if (query->end_session)
		caller_log(&asker->caller, "%s the end of session %" PRIu64,
			   why_not ? "refused" : "granted", query->end_session);
	if (why_not)
		CALLER_ANSWER(&asker->caller, REFUSAL, refusal, (char *)why_not);
	else
		send_status(asker, predecessors, query->end_session);
}

void status_exchange(struct requests *requests)
{
	g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func(g_free);
	Acu__Status status = ACU__STATUS__INIT;
	uid_t asker;

	for (GList *link = requests->sessions.head; link; link = link->next)
		if (predecessors_is_asked_to_end(
			    requests->folder, ((struct supervised *)link->data)->caller.id, &asker))
			mark_as_ended(link->data, asker);
	complete(&status, requests, sessions, claims);
	predecessors_publish(requests->folder, &status);
}
