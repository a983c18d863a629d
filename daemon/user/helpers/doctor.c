#include "daemon/user/helpers/doctor.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/backends/findings.h"
#include "daemon/user/queries/diagnosis.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/library.h"

static void check_agent(struct examination *examination)
{
	const char *agent = examination->diagnosis->agent_library;

	if (!*agent)
		FOUND_PROBLEM(examination, "agent", "Install acu again.",
			      "libacu-agent.so is missing from the installation of acud");
	else if (!library_open(agent))
		FOUND_PROBLEM(examination, "agent",
			      "Make that file readable here. A container must have it mounted at "
			      "the same path.",
			      "programs cannot load it: %s", dlerror());
	else if (!library_open(NANOMSG_LIBRARY))
		FOUND_PROBLEM(examination, "agent",
			      "Install nanomsg, which Debian calls libnanomsg5.",
			      "it cannot reach acud: %s", dlerror());
	else
		FOUND_FINE(examination, "agent", "%s", agent);
}

/* Access control lists and cgroups act only on a real attempt. */
static void check_node(struct examination *examination, const struct managed_device *device)
{
	int fd = device->node ? open(device->node, O_RDWR | O_CLOEXEC | O_NOCTTY) : -1;

	if (fd >= 0)
		close(fd);
	else if (device->node && (errno == EACCES || errno == EPERM))
		FOUND_PROBLEM(examination, "permissions",
			      "Join the group that owns it, or give the device to this job or "
			      "container.",
			      "%s cannot be opened: %s", device->node, g_strerror(errno));
}

static void check_neighbours(struct examination *examination, struct managed_device *device)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	const char *why = device->operations->list_processes(device, pids);
	g_autofree char *names = examination_name_processes(pids);

	if (why)
		FOUND_NOTE(examination, "neighbours", NULL, "unknown on [%u], as %s", device->index,
			   why);
	else if (pids->len)
		FOUND_NOTE(
			examination, "neighbours",
			"Their work disturbs measurements. Wait for them, or use another device.",
			"on [%u]: %s", device->index, names);
}

static void check_backend(struct examination *examination, const Acu__BackendProbe *probe,
			  bool is_any_present)
{
	const struct backend *backend = backend_find(probe->name);
	const struct backend_setup setup = { .driver_library = probe->driver_library,
					     .tools_library = probe->tools_library };

	if (!backend)
		FOUND_NOTE(examination, probe->name, NULL,
			   "not checked, as this build lacks that back end");
	else if (probe->is_broken || !is_any_present)
		FOUND_PROBLEM(examination, probe->name, backend->installation_advice, "%s",
			      probe->why_unusable);
	else if (*probe->why_unusable)
		FOUND_NOTE(examination, probe->name, NULL, "%s", probe->why_unusable);
	else
		backend->examine(examination, &setup);
}

static void check_backends(struct examination *examination)
{
	const Acu__Diagnosis *diagnosis = examination->diagnosis;
	bool is_any_present = false;

	if (!diagnosis->n_backends)
		FOUND_PROBLEM(examination, "acud",
			      "Build it again with the headers of the CUDA toolkit or of OpenCL.",
			      "it was built with no back end");
	for (size_t i = 0; i < diagnosis->n_backends; i++)
		is_any_present |=
			diagnosis->backends[i]->is_broken || !*diagnosis->backends[i]->why_unusable;
	for (size_t i = 0; i < diagnosis->n_backends; i++)
		check_backend(examination, diagnosis->backends[i], is_any_present);
}

static void examine(struct examination *examination)
{
	check_agent(examination);
	/* Before a back end's checks put this process on the devices. */
	examination->devices = backend_open_devices();
	for (guint i = 0; i < examination->devices->len; i++) {
		check_node(examination, examination->devices->pdata[i]);
		check_neighbours(examination, examination->devices->pdata[i]);
	}
	check_backends(examination);
	g_ptr_array_unref(examination->devices);
	examination_end(examination);
}

static int on_diagnosis(void *owner, void *message)
{
	struct examination *examination = owner;
	const Acu__Diagnosis *diagnosis = message;

	if (examination->diagnosis)
		return -EPROTO;
	examination->diagnosis =
		*diagnosis->version ? message_copy(&diagnosis->base) : doctor_diagnose(NULL);
	return event_base_loopbreak(examination->loop);
}

static void on_client_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct examination *)owner)->loop);
}

int examiner_run(int fd)
{
	static const struct channel_handlers handlers = { &acu__diagnosis__descriptor, on_diagnosis,
							  on_client_end };
	struct examination examination = { event_base_new(), .started_ns = clock_now_ns() };

	/* A helper that a driver starts would keep acu waiting. */
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	examination.client = channel_create(examination.loop, fd, &handlers, &examination);
	event_base_dispatch(examination.loop);

	int status = examination.diagnosis ? EXIT_SUCCESS : EXIT_FAILURE;
	if (examination.diagnosis)
		examine(&examination);
	message_free(examination.diagnosis);
	channel_destroy(examination.client);
	event_base_free(examination.loop);
	return status;
}
