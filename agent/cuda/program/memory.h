/* The map of all memory that the program's kernels can address. */
#pragma once

#include "agent/cuda/driver/reason.h"
#include "agent/cuda/program/context.h"

enum region_kind {
	/* Only this process's work on this device changes it, so it can be saved and restored. */
	REGION_PRIVATE,
	/* It can change behind our back, so it is watched and never restored. */
	REGION_SHARED,
	/* The host can write to these too; see host_snapshot.h. */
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

struct memory_map {
	/* In address order. Pointers to them last until the map changes. */
	VECTOR(struct region) regions;
	uint64_t last_serial;
	/* A module has gone, and nobody says which globals went with it. */
	bool may_have_stale_globals;
	/* Physical allocations that another process or device can reach too. */
	VECTOR(CUmemGenericAllocationHandle) shared_handles;
	/* The program has memory whose changes we could not notice. */
	enum reason why_no_replay;
};

/* Replaces whatever it overlaps. */
void memory_add(struct memory_map *map, struct region region);

/* Adds an allocation, asking the driver what kind it is. */
void memory_add_allocation(struct memory_map *map, CUdeviceptr start, size_t size,
			   CUcontext context, bool is_global);

/* Removes every region that overlaps the range. */
void memory_remove(struct memory_map *map, CUdeviceptr start, size_t size);
void memory_remove_context(struct memory_map *map, CUcontext context);

/* Asks the driver, if globals may be stale. Some context must be current. */
void memory_drop_stale_globals(struct memory_map *map);

struct region *memory_find(const struct memory_map *map, CUdeviceptr address);

/* The end of all regions if there is none. */
const struct region *memory_first_ending_after(const struct memory_map *map, CUdeviceptr address);

/* Whether kernels of the current context can write to it. */
bool memory_is_visible(const struct region *region, const struct context *context);

static inline bool memory_is_the_hosts(const struct region *region)
{
	return region->kind == REGION_PINNED || region->kind == REGION_MANAGED;
}

/* Keeps the first reason. */
void memory_forbid_replay(struct memory_map *map, enum reason why);
