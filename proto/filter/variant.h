/* Compiled variants of a kernel share its name. Their numbers of registers tell them apart. */
#pragma once

#include <stdint.h>

/* A trace gives no kernel fewer than this, although the driver does. */
#define VARIANT_REGISTERS_MIN 16

static inline uint32_t variant_registers(int64_t registers)
{
	return registers > VARIANT_REGISTERS_MIN ? (uint32_t)registers : VARIANT_REGISTERS_MIN;
}
