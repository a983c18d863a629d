/* The map of all memory that the target's kernels can address. */
#pragma once

#include "agent/cuda/program/context.h"

enum region_kind {
	/* Only this process's work on this device changes it, so it can be saved and restored. */
	REGION_PRIVATE,
	/* It can change behind our back, so it is watched and never restored. */
	REGION_SHARED,
	/* The host can write to these too; see mirror.h. */
	REGION_PINNED,
	REGION_MANAGED,
	/* Mapped, but not writable from its device. */
	REGION_READ_ONLY,
};

struct region {
	CUdeviceptr start;
	size_t size;
	enum region_kind kind;
	int device;
	/* NULL for memory that outlives contexts. */
	CUcontext context;
	/* Zero unless it was mapped with cuMemMap(). */
	CUmemGenericAllocationHandle handle;
	bool is_global;
	/* Handed to another process or a network card, whatever access it is given later. */
	bool is_exported;
	/* Counts up, so that a snapshot can tell what came after it. */
	uint64_t serial;
};

/* Replaces whatever it overlaps. */
void memory_add(struct region region);

/* Adds an allocation, asking the driver what kind it is. */
void memory_add_allocation(CUdeviceptr start, size_t size, CUcontext context, bool is_global);

/* Removes every region that overlaps the range. */
void memory_remove(CUdeviceptr start, size_t size);
void memory_remove_context(CUcontext context);

/* A module has gone, and nobody says which globals went with it. */
void memory_distrust_globals(void);

/* Asks the driver, if globals are distrusted. Some context must be current. */
void memory_drop_stale_globals(void);

/* Pointers to regions last until the map changes. */
struct region *memory_find(CUdeviceptr address);

/* The end of all regions if there is none. */
const struct region *memory_first_ending_after(CUdeviceptr address);

/* All regions, in address order. */
struct region *memory_regions(size_t *count);

/* Whether kernels of the current context can write to it. */
bool memory_is_visible(const struct region *region, const struct context *context);

static inline bool memory_is_the_hosts(const struct region *region)
{
	return region->kind == REGION_PINNED || region->kind == REGION_MANAGED;
}

uint64_t memory_last_serial(void);

/* The target has memory whose changes we could not notice. `why` is a literal. */
void memory_give_up(const char *why);
const char *memory_why_given_up(void);
