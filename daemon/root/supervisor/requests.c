#include "daemon/root/supervisor/requests.h"

#include <errno.h>

#include "daemon/backends/backend.h"
#include "daemon/root/counters/samplers.h"
#include "daemon/root/supervisor/status.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define UUID_MAX_BYTES 96
#define DEVICE_LIST_LIFE_NS (60 * NS_PER_SECOND)
#define MS_PER_SECOND 1000L

static const struct caller *caller_of(const struct lease_claim *claim)
{
	return &((const struct visitor *)claim->owner)->caller;
}

static void note_lease_event(const struct lease_claim *claim, Acu__LeaseEvent__State state)
{
	Acu__ServiceCounts *service_counts =
		&((const struct visitor *)claim->owner)->desk->service_counts;

	if (state == ACU__LEASE_EVENT__STATE__GRANTED) {
		caller_log(caller_of(claim), "granted the lease of %s", claim->uuid);
		service_counts->granted_leases++;
		service_counts->lease_wait_seconds += (double)claim->waited_ns / NS_PER_SECOND;
	} else if (state == ACU__LEASE_EVENT__STATE__TIMED_OUT) {
		caller_log(caller_of(claim), "refused the lease of %s: it stayed busy",
			   claim->uuid);
		service_counts->timed_out_leases++;
	} else if (state == ACU__LEASE_EVENT__STATE__EXPIRED) {
		caller_log(caller_of(claim),
			   "lost the lease of %s: others waited for lease-seconds", claim->uuid);
		service_counts->expired_leases++;
	}
}

static void on_lease_event(const struct lease_claim *claim, Acu__LeaseEvent__State state)
{
	Acu__LeaseEvent event = ACU__LEASE_EVENT__INIT;

	note_lease_event(claim, state);
	event.ticket = claim->ticket;
	event.state = state;
	caller_send(caller_of(claim), (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE,
									   LEASE, lease, &event));
}

static void on_hold(const struct lease_claim *claim)
{
	const struct desk *desk = ((const struct visitor *)claim->owner)->desk;

	watch_on_lease(desk->watch, claim->uuid, claim->is_held);
	samplers_on_lease(desk->samplers, caller_of(claim), claim->ticket, claim->uuid,
			  claim->is_held);
}

static const struct listed_device *find_listed(const struct desk *desk, const char *uuid)
{
	for (guint i = 0; desk->devices && i < desk->devices->len; i++)
		if (g_str_equal(((struct listed_device *)desk->devices->pdata[i])->uuid, uuid))
			return desk->devices->pdata[i];
	return NULL;
}

static void list_devices(struct desk *desk)
{
	g_clear_pointer(&desk->devices, g_ptr_array_unref);
	desk->devices = backend_list_all_devices();
	desk->devices_listed_ns = clock_now_ns();
}

static char *find_node(const struct lease_claim *claim)
{
	struct desk *desk = ((const struct visitor *)claim->owner)->desk;

	if (!find_listed(desk, claim->uuid) &&
	    (!desk->devices || clock_now_ns() - desk->devices_listed_ns > DEVICE_LIST_LIFE_NS))
		list_devices(desk);

	const struct listed_device *device = find_listed(desk, claim->uuid);
	return device ? g_strdup(device->node) : NULL;
}

void desk_init(struct desk *desk, struct event_base *loop, const struct config *config,
	       const char *state_folder)
{
	*desk = (struct desk){
		.lease_policy = { on_lease_event, on_hold, find_node,
				  .wait_ms = LEASE_WAIT_SECONDS * MS_PER_SECOND },
		.clock_policy.state_folder = state_folder,
		.service_counts = ACU__SERVICE_COUNTS__INIT,
	};
	desk_reconfigure(desk, config);
	desk->leases = lease_table_create(loop, &desk->lease_policy);
	desk->watch = watch_create(loop);
	desk->clocks = clocks_create(desk->watch, &desk->clock_policy);
	desk->samplers = samplers_create(loop, desk->watch);
}

void desk_reconfigure(struct desk *desk, const struct config *config)
{
	desk->lease_policy.hold_ms = config->limits[LIMIT_LEASE_SECONDS] * MS_PER_SECOND;
	/* Never taken back, or the locks of running sessions could not be released. */
	desk->clock_policy.is_allowed |= config_allows_anyone(config, RIGHT_CLOCKS);
}

void desk_finish(struct desk *desk)
{
	samplers_destroy(desk->samplers);
	clocks_destroy(desk->clocks);
	watch_destroy(desk->watch);
	lease_table_destroy(desk->leases);
	g_clear_pointer(&desk->devices, g_ptr_array_unref);
}

void desk_admit(struct desk *desk, struct visitor *visitor)
{
	struct caller *caller = &visitor->caller;

	visitor->desk = desk;
	visitor->arrived_ns = clock_now_ns();
	g_queue_push_tail(&desk->visitors, visitor);
	desk->service_counts.connections++;
	caller->rights.why_no_monitoring =
		desk->dispatches ? caller->rights.why_no_session : "acud serves no metrics";
	caller_send(caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE, RIGHTS,
								 rights, &caller->rights));
	watch_add_session(desk->watch, caller);
}

void desk_dismiss(struct visitor *visitor)
{
	struct desk *desk = visitor->desk;

	if (!desk)
		return;
	lease_release_all(desk->leases, visitor);
	samplers_remove_session(desk->samplers, &visitor->caller);
	clocks_remove_session(desk->clocks, &visitor->caller);
	watch_remove_session(desk->watch, &visitor->caller);
	g_queue_remove(&desk->visitors, visitor);
	g_clear_pointer(&visitor->command, g_free);
	visitor->desk = NULL;
}

static int on_acquire(struct visitor *visitor, const Acu__LeaseRequest *request)
{
	if (strlen(request->device_uuid) > UUID_MAX_BYTES)
		return -EPROTO;
	return lease_acquire(visitor->desk->leases,
			     &(struct lease_claim){ .owner = visitor,
						    .user = visitor->caller.uid,
						    .ticket = request->ticket,
						    .uuid = request->device_uuid });
}

static int on_service_request(struct visitor *visitor, const Acu__ServiceRequest *request)
{
	switch (request->kind_case) {
	case ACU__SERVICE_REQUEST__KIND_BEGIN:
		if (*visitor->caller.rights.why_no_session)
			return -EPERM;
		if (visitor->command)
			return -EPROTO;
		visitor->command = g_strndup(request->begin, STATUS_COMMAND_MAX_BYTES);
		return 0;
	case ACU__SERVICE_REQUEST__KIND_STATUS:
		status_send(visitor);
		return 0;
	default:
		return -EPROTO;
	}
}

static int on_dispatches(struct visitor *visitor, const Acu__Dispatches *news)
{
	if (*visitor->caller.rights.why_no_monitoring)
		return -EPERM;
	/* Such a job runs for days, and has no report to tell of its neighbours in. */
	if (!visitor->only_counts)
		watch_remove_session(visitor->desk->watch, &visitor->caller);
	visitor->only_counts = true;
	if (!dispatch_table_add(visitor->desk->dispatches, visitor->caller.uid, news))
		return -EPROTO;
	caller_send(&visitor->caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE,
									   COUNTED, counted, true));
	return 0;
}

int desk_answer(struct visitor *visitor, const Acu__SupervisorRequest *request)
{
	const struct caller *caller = &visitor->caller;
	struct desk *desk = visitor->desk;

	if (!desk)
		return 0;
	if (request->kind_case == ACU__SUPERVISOR_REQUEST__KIND_SERVICE)
		return on_service_request(visitor, request->service);
	if (*caller->rights.why_no_session)
		return -EPERM;
	if (visitor->only_counts && request->kind_case != ACU__SUPERVISOR_REQUEST__KIND_DISPATCHES)
		return -EPROTO;

	switch (request->kind_case) {
	case ACU__SUPERVISOR_REQUEST__KIND_ACQUIRE:
		return on_acquire(visitor, request->acquire);
	case ACU__SUPERVISOR_REQUEST__KIND_RELEASE:
		lease_release(desk->leases, visitor, request->release);
		return 0;
	case ACU__SUPERVISOR_REQUEST__KIND_CLOCKS:
		return clocks_on_request(desk->clocks, caller, request->clocks);
	case ACU__SUPERVISOR_REQUEST__KIND_WATCH:
		return watch_on_request(desk->watch, caller, request->watch);
	case ACU__SUPERVISOR_REQUEST__KIND_SAMPLING:
		return samplers_on_request(desk->samplers, caller, request->sampling);
	case ACU__SUPERVISOR_REQUEST__KIND_DISPATCHES:
		return on_dispatches(visitor, request->dispatches);
	default:
		return -EPROTO;
	}
}
