/* What a source pass reads of one launch, on its way to the worker. All of this needs the gate. */
#pragma once

#include "agent/cuda/driver/api.h"

struct reading {
	uint32_t binary;
	/* CUPTI's own string. */
	const char *symbol;
	uint32_t offset;
	uint32_t counter;
	uint64_t value;
};

void readings_add(struct reading reading);
size_t readings_count(void);

/* Sends them, unless `message` has a missing_reason, and forgets them. */
void readings_send(Acu__SourceValues message);
