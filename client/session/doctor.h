/* The checks of --doctor. */
#pragma once

#include "client/options.h"

/* Returns an exit status. */
int doctor_run(const struct options *options, GError **error);
