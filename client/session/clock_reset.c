#include "client/session/clock_reset.h"

#include "proto/support/failure.h"

int clock_reset_run(const struct options *options, GError **error)
{
	(void)options;
	failure_set(error, "This is not built yet.");
	return EXIT_FAILURE;
}
