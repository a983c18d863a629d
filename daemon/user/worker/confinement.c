#include "daemon/user/worker/confinement.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "daemon/base/credentials.h"
#include "daemon/user/worker/worker.h"

#define OOM_SCORE "500"

/* If memory runs out, the kernel should pick a worker and not the supervisor. */
static void volunteer_for_oom(void)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");

	if (!score)
		return;
	fputs(OOM_SCORE, score);
	fclose(score);
}

static bool become_caller(void)
{
	g_autoptr(GError) error = NULL;
	struct credentials caller;

	volunteer_for_oom();
	if (!credentials_of_peer(&caller, WORKER_CLIENT_FD, &error) ||
	    !credentials_assume(&caller, &error))
		fprintf(stderr, "acud: %s\n", error->message);
	credentials_finish(&caller);
	return !error;
}

bool confinement_enter(bool becomes_caller)
{
	if (becomes_caller && !become_caller())
		return false;
	prctl(PR_SET_NAME, "acud-worker");
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* Vendor libraries may run helpers, which their user could then debug. */
	for (int fd = WORKER_SUPERVISOR_FD; fd <= WORKER_COUNTS_FD; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return true;
}
