/* What --doctor checks of the NVIDIA driver, of CUPTI and of each GPU's counters. */
#pragma once

#include "daemon/backends/backend.h"

#define CUDA_INSTALLATION_ADVICE                                                               \
	"For an NVIDIA GPU, install its driver, and CUPTI 12.6 or later from pip, conda or a " \
	"CUDA toolkit. A container must be given the GPU."

void cuda_checks_run(struct findings *findings, const struct backend_setup *setup);
