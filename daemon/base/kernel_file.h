/* The small text files of /proc and /sys. */
#pragma once

#include <stdint.h>

#include "proto/support/macros.h"

/* For g_free(), or NULL. */
PRINTF_LIKE(1) char *kernel_file_read(const char *path_format, ...);

/* The number after a label that begins a later line than the first. 0 without one, or for NULL. */
int64_t kernel_file_number(const char *text, const char *label);
