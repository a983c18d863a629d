/* The source lines and the assembly of functions in a GPU binary. */
#pragma once

#include "daemon/backends/backend.h"

void cuda_code_decode(struct helper *helper, const Acu__DecodeRequest *request);
