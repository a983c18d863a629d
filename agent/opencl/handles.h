/*
 * What we keep about the program's objects. An entry stays after the object has gone, until a new
 * one gets the same address. Safe from any thread.
 */
#pragma once

#include "agent/base/number_map.h"

/* Returns NULL for an unknown handle. */
void *handles_find(const struct number_map *table, void *handle);

/* Returns the handle's entry, which is zeroed if it is new. NULL without memory. */
void *handles_add(struct number_map *table, void *handle, size_t entry_bytes);
