#include "daemon/exporter/exporter.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/base/credentials.h"
#include "daemon/exporter/device_metrics.h"
#include "daemon/exporter/server.h"
#include "daemon/exporter/service_metrics.h"
#include "proto/support/spawn.h"

#define ACCOUNT "acud-exporter"
#define LISTENER_FD (PARENT_FD + 1)

struct exporter {
	struct device_metrics *devices;
	struct server *server;
};

static int on_scrape(void *owner, void *scrape)
{
	struct exporter *exporter = owner;
	GString *page = g_string_new(NULL);

	device_metrics_write(exporter->devices, page);
	service_metrics_write(scrape, page);
	server_answer(exporter->server, page);
	return 0;
}

/* The exporter holds nothing worth saving, and its threads may be inside the driver. */
static void on_supervisor_end(void *owner, int error)
{
	(void)owner, (void)error;
	_exit(EXIT_SUCCESS);
}

static bool shed_privileges(GError **error)
{
	struct credentials who = { .uid = geteuid(), .gid = getegid() };

	if (!who.uid)
		credentials_of_account(&who, ACCOUNT);

	bool is_shed = credentials_assume(&who, error);
	credentials_finish(&who);
	return is_shed;
}

int exporter_run(int interval_seconds)
{
	static const struct channel_handlers handlers = { &acu__scrape__descriptor, on_scrape,
							  on_supervisor_end };
	g_autoptr(GError) error = NULL;
	struct exporter exporter;

	prctl(PR_SET_NAME, "acud-exporter");
	if (!shed_privileges(&error)) {
		fprintf(stderr, "acud: the exporter %s\n", error->message);
		return EXIT_FAILURE;
	}

	struct event_base *loop = event_base_new();
	exporter.devices = device_metrics_create(loop, interval_seconds);
	exporter.server = server_create(loop, LISTENER_FD,
					channel_create(loop, PARENT_FD, &handlers, &exporter));
	return event_base_dispatch(loop);
}
