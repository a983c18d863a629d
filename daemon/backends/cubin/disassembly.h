/* Assembly from NVIDIA's nvdisasm. */
#pragma once

#include "daemon/backends/cubin/binary.h"

/*
 * Disassembles the sections that hold these symbols, given as "7,12". Returns the texts of their
 * instructions, a GPtrArray for each section's name, or NULL. The error is a clause.
 */
GHashTable *disassembly_run(const char *path, const char *symbols, GError **error);
