#include "daemon/root/supervisor/requests.h"

#include <errno.h>

#include "daemon/backends/backend.h"
#include "daemon/root/counters/samplers.h"
#include "daemon/root/supervisor/status.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/job.h"

#define UUID_MAX_BYTES 96
#define DEVICE_LIST_LIFE_NS (60 * NS_PER_SECOND)
#define MS_PER_SECOND 1000L

/* Without the fields that a later release, or anyone, may have added. */
static Acu__Job *copy_names(const Acu__Job *job)
{
	Acu__Job names = ACU__JOB__INIT;

	names.slurm_job = job->slurm_job;
	names.slurm_step = job->slurm_step;
	names.pod = job->pod;
	return message_copy(&names.base);
}

static void on_lease_event(const struct lease_claim *claim, Acu__LeaseEvent__State state)
{
	const struct supervised *session = claim->owner;
	Acu__ServiceCounts *service_counts = &session->requests->service_counts;
	Acu__LeaseEvent event = ACU__LEASE_EVENT__INIT;

	if (state == ACU__LEASE_EVENT__STATE__GRANTED) {
		caller_log(&session->caller, "granted the lease of %s", claim->uuid);
		service_counts->granted_leases++;
		service_counts->lease_wait_seconds += (double)claim->waited_ns / NS_PER_SECOND;
	} else if (state == ACU__LEASE_EVENT__STATE__TIMED_OUT) {
		caller_log(&session->caller, "refused the lease of %s: it stayed busy",
			   claim->uuid);
		service_counts->timed_out_leases++;
	} else if (state == ACU__LEASE_EVENT__STATE__EXPIRED) {
		caller_log(&session->caller, "lost the lease of %s: %s", claim->uuid,
			   claim->keeper->is_stopped ? "it is stopped"
						     : "others waited for lease-seconds");
		service_counts->expired_leases++;
	}
	event.ticket = claim->ticket;
	event.state = state;
	event.keeper = claim->keeper;
	CALLER_SEND(&session->caller, LEASE, lease, &event);
}

static void on_hold(const struct lease_claim *claim)
{
	const struct supervised *session = claim->owner;

	watch_on_lease(session->requests->watch, claim->uuid, claim->is_held);
	samplers_on_lease(session->requests->samplers, &session->caller, claim->ticket, claim->uuid,
			  claim->is_held);
}

/* An agent waits for its worker, and that for acu. */
static bool is_stopped(const struct lease_claim *claim)
{
	const struct supervised *session = claim->owner;

	return process_is_halted(claim->pid) || process_is_halted(session->entry.worker) ||
	       process_is_halted(session->caller.pid);
}

static const Acu__MachineDevice *find_listed(const struct requests *requests, const char *uuid)
{
	for (guint i = 0; requests->devices && i < requests->devices->len; i++)
		if (g_str_equal(((Acu__MachineDevice *)requests->devices->pdata[i])->uuid, uuid))
			return requests->devices->pdata[i];
	return NULL;
}

static void list_devices_if_due(struct requests *requests)
{
	if (requests->devices && clock_now_ns() - requests->devices_listed_ns < DEVICE_LIST_LIFE_NS)
		return;
	g_clear_pointer(&requests->devices, g_ptr_array_unref);
	requests->devices = backend_list_all_devices();
	requests->devices_listed_ns = clock_now_ns();
}

static char *find_node(const struct lease_claim *claim)
{
	struct requests *requests = ((const struct supervised *)claim->owner)->requests;

	if (!find_listed(requests, claim->uuid))
		list_devices_if_due(requests);

	const Acu__MachineDevice *device = find_listed(requests, claim->uuid);
	return device ? g_strdup(device->node) : NULL;
}

void requests_send_devices(struct requests *requests, const struct caller *caller)
{
	Acu__MachineDevices list = ACU__MACHINE_DEVICES__INIT;

	if (!requests->devices || !requests->devices->len)
		list_devices_if_due(requests);
	list.n_devices = requests->devices->len;
	list.devices = (Acu__MachineDevice **)requests->devices->pdata;
	CALLER_ANSWER(caller, DEVICES, devices, &list);
}

void requests_init(struct requests *requests, struct event_base *loop, const struct config *config,
		   const char *state_folder)
{
	*requests = (struct requests){
		.lease_policy = { on_lease_event, on_hold, find_node, is_stopped,
				  .wait_ms = LEASE_WAIT_SECONDS * MS_PER_SECOND },
		.clock_policy.state_folder = state_folder,
		.service_counts = ACU__SERVICE_COUNTS__INIT,
	};
	requests_reconfigure(requests, config);
	requests->leases = lease_table_create(loop, &requests->lease_policy);
	requests->watch = watch_create(loop);
	requests->clocks = clocks_create(requests->watch, &requests->clock_policy);
	requests->samplers = samplers_create(loop, requests->watch);
}

void requests_reconfigure(struct requests *requests, const struct config *config)
{
	requests->admission.config = config;
	requests->lease_policy.hold_ms = config->limits[LIMIT_LEASE_SECONDS] * MS_PER_SECOND;
	/* Never taken back, or the locks of running sessions could not be released. */
	requests->clock_policy.is_allowed |= !access_list_is_empty(&config->rights[RIGHT_CLOCKS]);
}

void requests_finish(struct requests *requests)
{
	samplers_destroy(requests->samplers);
	clocks_destroy(requests->clocks);
	watch_destroy(requests->watch);
	lease_table_destroy(requests->leases);
	g_clear_pointer(&requests->devices, g_ptr_array_unref);
}

void requests_add_session(struct requests *requests, struct supervised *session)
{
	struct caller *caller = &session->caller;

	session->requests = requests;
	session->entry.caller = caller;
	session->arrived_ns = clock_now_ns();
	g_queue_push_tail(&requests->sessions, session);
	requests->service_counts.connections++;
	caller->rights.why_no_monitoring =
		requests->dispatches ? caller->rights.why_no_session : "acud serves no metrics";
	CALLER_SEND(caller, RIGHTS, rights, &caller->rights);
	watch_add_session(requests->watch, caller);
}

void requests_remove_session(struct supervised *session)
{
	struct requests *requests = session->requests;

	if (!requests)
		return;
	requests->service_counts.unfinished_processes += session->owes_dispatches;
	lease_release(requests->leases, session, LEASE_ALL_TICKETS);
	samplers_remove_session(requests->samplers, &session->caller);
	clocks_remove_session(requests->clocks, &session->caller);
	watch_remove_session(requests->watch, &session->caller);
	admission_remove(&requests->admission, &session->entry);
	g_queue_remove(&requests->sessions, session);
	g_clear_pointer(&session->caller.denied_devices, g_strfreev);
	g_clear_pointer(&session->command, g_free);
	g_clear_pointer(&session->job, message_free);
	session->requests = NULL;
}

static int on_acquire(struct supervised *session, const Acu__LeaseRequest *request)
{
	const struct lease_claim claim = { .owner = session,
					   .user = session->caller.uid,
					   .ticket = request->ticket,
					   .uuid = request->device_uuid,
					   .pid = process_read_uid((pid_t)request->pid) ==
								  session->caller.uid
							  ? (pid_t)request->pid
							  : 0 };

	if (strlen(request->device_uuid) > UUID_MAX_BYTES)
		return -EPROTO;
	if (!caller_is_denied(&session->caller, claim.uuid))
		return lease_acquire(session->requests->leases, &claim);
	caller_log(&session->caller, "refused the lease of %s: %s", claim.uuid,
		   session->caller.why_denied);
	on_lease_event(&claim, ACU__LEASE_EVENT__STATE__DENIED);
	return 0;
}

static int on_admission(struct supervised *session, const Acu__Admission *request)
{
	const struct caller *caller = &session->caller;
	struct requests *requests = session->requests;

	if (*(request->is_monitored ? caller->rights.why_no_monitoring
				    : caller->rights.why_no_session))
		return -EPERM;
	if (session->entry.state != UNDECLARED)
		return -EPROTO;
	if (!admission_request(&requests->admission, &session->entry, request)) {
		requests->service_counts.refused_connections++;
		requests->service_counts.uncounted_processes += request->is_monitored;
	} else if (request->is_monitored) {
		/* Such a job runs for days, and has no report to tell of its neighbours in. */
		watch_remove_session(requests->watch, caller);
	}
	return 0;
}

static int on_denied(struct caller *caller, const Acu__DeniedDevices *denied)
{
	if (caller->denied_devices)
		return -EPROTO;
	caller->why_denied = denied->is_outside_job
				     ? "acud could not join this job's control groups"
				     : "this job or user may not open the device";
	caller->denied_devices = g_new0(char *, denied->n_uuids + 1);
	for (size_t i = 0; i < denied->n_uuids; i++)
		caller->denied_devices[i] = g_strdup(denied->uuids[i]);
	return 0;
}

static int on_service_request(struct supervised *session, const Acu__ServiceRequest *request)
{
	switch (request->kind_case) {
	case ACU__SERVICE_REQUEST__KIND_DENIED:
		return on_denied(&session->caller, request->denied);
	case ACU__SERVICE_REQUEST__KIND_ADMISSION:
		return on_admission(session, request->admission);
	case ACU__SERVICE_REQUEST__KIND_BEGIN:
		if (*session->caller.rights.why_no_session)
			return -EPERM;
		if (session->command)
			return -EPROTO;
		session->command = g_strndup(request->begin, STATUS_COMMAND_MAX_BYTES);
		return 0;
	case ACU__SERVICE_REQUEST__KIND_JOB:
		if (session->job || session->command || !job_is_sound(request->job))
			return -EPROTO;
		session->job = job_has_name(request->job) ? copy_names(request->job) : NULL;
		return 0;
	case ACU__SERVICE_REQUEST__KIND_OWES_DISPATCHES:
		if (*session->caller.rights.why_no_monitoring)
			return -EPERM;
		session->owes_dispatches = true;
		return 0;
	case ACU__SERVICE_REQUEST__KIND_STATUS:
		status_answer(session, request->status);
		return 0;
	default:
		return -EPROTO;
	}
}

static int on_dispatches(struct supervised *session, const Acu__Dispatches *news)
{
	if (session->entry.state != MONITORED)
		return -EPERM;
	session->owes_dispatches = !news->is_last;
	if (!dispatch_table_add(session->requests->dispatches, session->caller.uid, session->job,
				news))
		return -EPROTO;
	CALLER_SEND(&session->caller, COUNTED, counted, true);
	return 0;
}

int requests_answer(struct supervised *session, const Acu__SupervisorRequest *request)
{
	const struct caller *caller = &session->caller;
	struct requests *requests = session->requests;

	if (!requests)
		return 0;
	if (request->kind_case == ACU__SUPERVISOR_REQUEST__KIND_SERVICE)
		return on_service_request(session, request->service);
	if (*caller->rights.why_no_session)
		return -EPERM;
	if (session->entry.state == MONITORED &&
	    request->kind_case != ACU__SUPERVISOR_REQUEST__KIND_DISPATCHES)
		return -EPROTO;

	switch (request->kind_case) {
	case ACU__SUPERVISOR_REQUEST__KIND_EXPECT_LEASE:
		if (!requests->devices)
			list_devices_if_due(requests);
		watch_expect_lease(requests->watch);
		return 0;
	case ACU__SUPERVISOR_REQUEST__KIND_ACQUIRE:
		return on_acquire(session, request->acquire);
	case ACU__SUPERVISOR_REQUEST__KIND_RELEASE:
		lease_release(requests->leases, session, request->release);
		return 0;
	case ACU__SUPERVISOR_REQUEST__KIND_FORFEIT:
		lease_forfeit(requests->leases, session, request->forfeit);
		return 0;
	case ACU__SUPERVISOR_REQUEST__KIND_CLOCKS:
		return clocks_on_request(requests->clocks, caller, request->clocks);
	case ACU__SUPERVISOR_REQUEST__KIND_WATCH:
		watch_on_request(requests->watch, caller, request->watch);
		return 0;
	case ACU__SUPERVISOR_REQUEST__KIND_SAMPLING:
		return samplers_on_request(requests->samplers, caller, request->sampling);
	case ACU__SUPERVISOR_REQUEST__KIND_DISPATCHES:
		return on_dispatches(session, request->dispatches);
	default:
		return -EPROTO;
	}
}
