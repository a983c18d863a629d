#include "client/session/doctor.h"

#include "proto/support/failure.h"

int doctor_run(const struct options *options, GError **error)
{
	(void)options;
	failure_set(error, "This is not built yet.");
	return EXIT_FAILURE;
}
