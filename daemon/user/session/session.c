#include "daemon/user/session/session.h"

#include <sys/socket.h>

#include "daemon/base/process.h"
#include "proto/replay_mode.h"

void session_find_client(struct session *session, int fd)
{
	struct ucred client = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){ sizeof(client) });
	session->client_pid = client.pid;
	session->client_depth = process_read_depth(client.pid);
}

pid_t session_pid_of_member(const struct session *session, pid_t pid)
{
	return session->client_depth ? process_read_inner_pid(pid, session->client_depth) : pid;
}

pid_t session_pid_of_stranger(const struct session *session, pid_t pid)
{
	return !session->client_depth || process_shares_pids(pid, session->client_pid)
		       ? session_pid_of_member(session, pid)
		       : 0;
}

static const struct device *find(const struct session *session, const Acu__DeviceReport *report)
{
	for (guint i = 0; i < session->devices->len; i++)
		if (device_matches(session->devices->pdata[i], report))
			return session->devices->pdata[i];
	return NULL;
}

static struct route_question route_to(const struct session *session,
				      const Acu__DeviceReport *report,
				      const Acu__SamplingAnswer *inspection)
{
	return (struct route_question){ platform_find(&session->platform, report->runtime), report,
					session->request->settings->counter_access, inspection };
}

bool session_needs_inspection(struct session *session, const Acu__DeviceReport *report)
{
	const struct route_question route = route_to(session, report, NULL);

	return route.usable && route_needs_inspection(&route) && !find(session, report) &&
	       !device_is_excluded(session->request,
				   platform_place_device(&session->platform, report));
}

static void note_limitations(struct session *session, const struct device *device)
{
	if (device->backend->lacks_range_replay && !device->is_excluded &&
	    replay_mode_measures_ranges(session->request->settings->replay_mode))
		recorder_note(session->recorder, false,
			      "The %s back end does not measure ranges; its launches are profiled "
			      "one by one.",
			      device->backend->name);
	if (device->backend->lacks_cache_control && !device->is_excluded &&
	    session->request->settings->flush_caches)
		recorder_warm_caches(session->recorder, "OpenCL has no way to do that");
	if (device->plan.is_device_wide && *device->report->counter_refusal)
		recorder_note(session->recorder, false,
			      "On %s, %s. acud reads device-wide counters instead, which give "
			      "fewer metrics.",
			      device->report->name, device->report->counter_refusal);
}

const struct device *session_add_device(struct session *session, const Acu__DeviceReport *report,
					const Acu__SamplingAnswer *inspection)
{
	const struct route_question route = route_to(session, report, inspection);
	const struct device *known = find(session, report);

	if (known || !route.usable || session->devices->len >= SESSION_MAX_DEVICES)
		return known;

	struct device *device = device_create(
		&route, platform_place_device(&session->platform, report), session->request);
	device->id = session->devices->len;
	g_ptr_array_add(session->devices, device);
	recorder_device(session->recorder, device);
	note_limitations(session, device);
	return device;
}
