/* Kernels that communicate with other devices, known by a part of their symbol. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "report.pb-c.h"

/* These wait for their peers on other GPUs, so they must be neither serialised nor repeated. */
static inline bool collective_is_listed(const Acu__Settings *session, const char *symbol)
{
	for (size_t i = 0; i < session->n_collectives; i++)
		if (strstr(symbol, session->collectives[i]))
			return true;
	return false;
}
