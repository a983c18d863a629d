/* NVTX's extended payloads, as far as they give a range its name. Safe from any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "agent/ranges/ranges.h"

/* As nvtxPayloadData_t. */
struct payload {
	uint64_t schema;
	size_t size;
	const void *bytes;
};

struct schema_attributes;

/* Domains are compared by address. Returns the schema's id, or 0. */
uint64_t payloads_register_schema(const char *domain, const struct schema_attributes *attributes);

/* Returns `name`, filled with the first message among the payloads, or else "". */
const char *payloads_message(const char *domain, const struct payload *payloads, size_t count,
			     char name[RANGE_NAME_MAX_BYTES + 1]);
