#include "client/session/status.h"

#include "proto/support/failure.h"

int status_run(const struct options *options, GError **error)
{
	(void)options;
	failure_set(error, "This is not built yet.");
	return EXIT_FAILURE;
}
