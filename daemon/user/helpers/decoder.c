#include "daemon/user/helpers/helpers.h"

#include <signal.h>
#include <sys/prctl.h>

#include "daemon/backends/backend.h"
#include "daemon/base/helper.h"

static void decode(struct helper *helper)
{
	const Acu__DecodeRequest *request = helper->request;
	const struct backend *backend = backend_find(request->backend);

	if (backend && backend->decode)
		backend->decode(helper, request);
	else
		for (size_t i = 0; i < request->n_functions; i++)
			backend_refuse_code(helper, request->functions[i],
					    "acu cannot read the binaries of this back end");
}

int decoder_run(int fd)
{
	/* Only acu limits its time. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return helper_run(fd, &acu__decode_request__descriptor, decode);
}
