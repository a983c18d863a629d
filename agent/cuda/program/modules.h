/* The GPU binaries that the driver has loaded. Has a lock of its own, taken after the gate. */
#pragma once

#include "agent/cuda/driver/api.h"
#include "agent/cuda/program/cubin.h"

void modules_on_load(const CUpti_ModuleResourceData *loaded);
void modules_on_unload(const CUpti_ModuleResourceData *unloaded);

/*
 * CUPTI does not say which binary a function came from, so every one that has a kernel of this name
 * counts. Reports each of their globals to `visit` and returns their calls in `calls`.
 * False if no binary has the name.
 */
bool modules_inspect(const char *kernel_name, unsigned *calls,
		     void (*visit)(void *data, const char *global), void *data);

/* Shows each binary that has a kernel of this name, unless it has been shown before. */
void modules_hand_over(const char *kernel_name, void (*take)(const void *bytes, size_t size));
