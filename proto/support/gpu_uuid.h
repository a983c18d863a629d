/* The name by which the agent, the worker and the sampler agree on a GPU. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define GPU_UUID_BYTES 16
#define GPU_UUID_TEXT_BYTES sizeof("GPU-01234567-89ab-cdef-0123-456789abcdef")

/* As NVML spells it. */
static inline void gpu_uuid_format(const char bytes[GPU_UUID_BYTES], char text[GPU_UUID_TEXT_BYTES])
{
	char *end = text + GPU_UUID_TEXT_BYTES;

	text += snprintf(text, end - text, "GPU");
	for (size_t i = 0; i < GPU_UUID_BYTES; i++) {
		bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

		text += snprintf(text, end - text, starts_group ? "-%02x" : "%02x",
				 (unsigned char)bytes[i]);
	}
}
