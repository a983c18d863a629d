/* The CUPTI whose catalogues are tested: $ACU_TEST_CUPTI, or else that of the build. */
#pragma once

#include <glib.h>

#include "proto/support/library.h"

static inline const char *real_cupti(void)
{
	const char *other = g_getenv("ACU_TEST_CUPTI");

	/* From 13.2 on, it answers nothing without a driver. */
	library_open(DRIVER_DOUBLE);
	return other ? other : REAL_CUPTI;
}
