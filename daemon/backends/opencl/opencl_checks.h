/* What --doctor checks of OpenCL. It loads no driver, as some take seconds to start. */
#pragma once

#include "daemon/backends/backend.h"

void opencl_checks_run(struct findings *findings, const struct backend_setup *setup);
