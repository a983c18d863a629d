/* The source lines and the assembly of functions in a GPU binary. */
#pragma once

#include "daemon/user/helpers/decoder.h"

void cuda_code_decode(struct decoder *decoder, const Acu__DecodeRequest *request);
