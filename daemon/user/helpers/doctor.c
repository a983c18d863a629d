#include "daemon/user/helpers/helpers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/findings.h"
#include "daemon/user/queries/queries.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/layout.h"
#include "proto/support/library.h"

static void check_agent(struct findings *findings)
{
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);

	if (!agent)
		FOUND_PROBLEM(findings, "agent", "Install acu again.",
			      "libacu-agent.so is missing from the installation of acu");
	else if (!library_open(agent))
		FOUND_PROBLEM(findings, "agent", "Make that file readable, or install acu again.",
			      "programs cannot load it: %s", dlerror());
	else if (!library_open(NANOMSG_LIBRARY))
		FOUND_PROBLEM(findings, "agent", "Install nanomsg, which Debian calls libnanomsg5.",
			      "it cannot reach acud: %s", dlerror());
	else
		FOUND_FINE(findings, "agent", "%s", agent);
}

/* Access control lists and cgroups act only on a real attempt. */
static void check_node(struct findings *findings, const struct managed_device *device)
{
	int fd = device->node ? open(device->node, O_RDWR | O_CLOEXEC | O_NOCTTY) : -1;

	if (fd >= 0)
		close(fd);
	else if (device->node && (errno == EACCES || errno == EPERM))
		FOUND_PROBLEM(findings, "permissions",
			      "Join the group that owns it, or give the device to this job or "
			      "container.",
			      "%s cannot be opened: %s", device->node, g_strerror(errno));
}

static void check_neighbours(struct findings *findings, struct managed_device *device)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	const char *why = device->operations->list_processes(device, pids);
	g_autofree char *names = findings_name_processes(pids);

	if (why)
		FOUND_NOTE(findings, "neighbours", NULL, "unknown on [%u], as %s", device->index,
			   why);
	else if (pids->len)
		FOUND_NOTE(
			findings, "neighbours",
			"Their work disturbs measurements. Wait for them, or use another device.",
			"on [%u]: %s", device->index, names);
}

static void check_backend(struct findings *findings, const Acu__BackendProbe *probe,
			  bool is_any_present)
{
	const struct backend *backend = backend_find(probe->name);
	struct backend_setup setup = { backend, probe->driver_library, probe->tools_library };
	/* A container brings its own. */
	bool is_elsewhere = *probe->tools_library && access(probe->tools_library, R_OK);
	g_autoptr(GError) why = NULL;

	if (!backend)
		FOUND_NOTE(findings, probe->name, NULL,
			   "not checked, as this build lacks that back end");
	else if (probe->is_broken || !is_any_present)
		FOUND_PROBLEM(findings, probe->name, backend->installation_advice, "%s",
			      probe->why_unusable);
	else if (*probe->why_unusable)
		FOUND_NOTE(findings, probe->name, NULL, "%s", probe->why_unusable);
	else if (is_elsewhere && backend_probe(backend, &setup, &why) != BACKEND_USABLE)
		FOUND_PROBLEM(findings, probe->name, backend->installation_advice,
			      "acud's %s is not here, and %s", probe->tools_library, why->message);
	else
		backend->examine(findings, &setup);
}

static void check_backends(struct findings *findings)
{
	const Acu__Diagnosis *diagnosis = findings->diagnosis;
	bool is_any_present = false;

	if (!diagnosis->n_backends)
		FOUND_PROBLEM(findings, "acud",
			      "Build it again with the headers of the CUDA toolkit or of OpenCL.",
			      "it was built with no back end");
	for (size_t i = 0; i < diagnosis->n_backends; i++)
		is_any_present |=
			diagnosis->backends[i]->is_broken || !*diagnosis->backends[i]->why_unusable;
	for (size_t i = 0; i < diagnosis->n_backends; i++)
		check_backend(findings, diagnosis->backends[i], is_any_present);
}

static void examine(struct helper *helper)
{
	const Acu__Diagnosis *given = helper->request;
	struct findings findings = { helper, .started_ns = clock_now_ns() };

	findings.diagnosis = *given->version ? message_copy(&given->base) : diagnosis_make(NULL);
	check_agent(&findings);

	/* Before a back end's checks put this process on the devices. */
	findings.devices = backend_open_devices(NULL);
	for (guint i = 0; i < findings.devices->len; i++) {
		check_node(&findings, findings.devices->pdata[i]);
		check_neighbours(&findings, findings.devices->pdata[i]);
	}
	check_backends(&findings);
	g_ptr_array_unref(findings.devices);
	/* The empty subject tells acu that no check was cut short. */
	FOUND_FINE(&findings, "", "%s", "");
	message_free(findings.diagnosis);
}

int doctor_run(int fd)
{
	return helper_run(fd, &acu__diagnosis__descriptor, examine);
}
