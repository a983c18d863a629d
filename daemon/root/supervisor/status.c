#include "daemon/root/supervisor/status.h"

#include "config.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

struct claim_list {
	const struct requests *requests;
	GPtrArray *claims;
};

static uint64_t seconds_since(int64_t ns)
{
	return (clock_now_ns() - ns) / NS_PER_SECOND;
}

static void add_session(GPtrArray *sessions, const struct supervised *session, uid_t asker)
{
	Acu__SessionStatus *status = g_new(Acu__SessionStatus, 1);

	acu__session_status__init(status);
	status->id = session->caller.id;
	status->uid = session->caller.uid;
	status->seconds = seconds_since(session->arrived_ns);
	status->is_private = asker && asker != session->caller.uid;
	if (!status->is_private) {
		status->pid = session->caller.pid;
		status->command = session->command;
	}
	g_ptr_array_add(sessions, status);
}

static void add_claim(const struct lease_claim *claim, void *data)
{
	const struct claim_list *list = data;

	if (list->claims->len == STATUS_MAX_CLAIMS)
		return;

	Acu__ClaimStatus *status = g_new(Acu__ClaimStatus, 1);
	acu__claim_status__init(status);
	status->device_uuid = (char *)claim->uuid;
	status->session = ((const struct supervised *)claim->owner)->caller.id;
	status->uid = claim->user;
	status->is_held = claim->is_held;
	status->seconds = seconds_since(claim->since_ns);
	status->clock_holders = clocks_holder_count(list->requests->clocks, claim->uuid);
	g_ptr_array_add(list->claims, status);
}

void status_send(const struct supervised *asker)
{
	const struct requests *requests = asker->requests;
	g_autoptr(GPtrArray) sessions = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func(g_free);
	Acu__Status status = ACU__STATUS__INIT;
	Acu__ServiceAnswer answer = MESSAGE_WITH(ACU__SERVICE_ANSWER, STATUS, status, &status);

	for (const GList *link = requests->sessions.head; link; link = link->next)
		if (((const struct supervised *)link->data)->command)
			add_session(sessions, link->data, asker->caller.uid);
	lease_table_visit(requests->leases, add_claim, &(struct claim_list){ requests, claims });
	status.version = ACU_VERSION;
	status.watch_method = (char *)watch_method(requests->watch);
	status.rights = (Acu__Rights *)&asker->caller.rights;
	status.n_sessions = sessions->len;
	status.sessions = (Acu__SessionStatus **)sessions->pdata;
	status.n_claims = claims->len;
	status.claims = (Acu__ClaimStatus **)claims->pdata;
	caller_send(&asker->caller, (Acu__SupervisorMessage)MESSAGE_WITH(
					    ACU__SUPERVISOR_MESSAGE, SERVICE, service, &answer));
}
