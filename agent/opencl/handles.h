/*
 * What we keep about the program's objects. An entry begins with its handle, and stays after the
 * object has gone, until a new one gets the same address. Safe from any thread.
 */
#pragma once

#include <stddef.h>

/* `table` starts out NULL. Returns NULL for an unknown handle. */
void *handles_find(void **table, void *handle);

/* Returns the handle's entry, which is zeroed if it is new. NULL without memory. */
void *handles_add(void **table, void *handle, size_t entry_bytes);
