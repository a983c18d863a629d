/*
 * Copies of pieces of GPU memory, on the device while it has room and then on the host. Pieces with
 * the same content share a copy, so memory that is blank or unchanged takes no more room. Copies on
 * the host outlast the store's closing, since they are slow to make.
 */
#pragma once

#include "agent/base/vector.h"
#include "agent/cuda/program/context.h"

struct content {
	/* As the hash kernel computes it, which depends on `is_aligned`. */
	uint64_t hash;
	size_t size;
	bool is_aligned;
};

struct copy {
	struct content content;
	/* Where its bytes come from, until copy_store_fill(). */
	CUdeviceptr source;
	/* One of these two. */
	CUdeviceptr on_device;
	uint8_t *on_host;
	bool is_for_host;
	/* It outlasts the store's closing, as the device had no room for it. */
	bool is_kept;
	/* By a piece, since the store was opened. */
	bool is_used;
	bool is_findable;
};

struct copy_store {
	const struct context *context;
	/* Those from `filled_count` on are only planned. */
	VECTOR(struct copy *) copies;
	size_t filled_count;
	void *by_content;
	VECTOR(CUdeviceptr) buffers;
	/* What may still be taken, and what is planned but not yet allocated. */
	size_t device_room;
	size_t planned_device_bytes;
	/* Planned ones included. The limit is looked up when it is first needed. */
	size_t host_bytes;
	size_t host_limit;
	bool knows_host_limit;
	/* Copies go to the device only once the host has no room. */
	bool prefers_host;
	/* As replay_host_bytes in the settings. */
	int64_t chosen_host_limit;
};

/* The context must be current from here to copy_store_close(). */
void copy_store_open(struct copy_store *store, const struct context *context, size_t device_room);

/* Device memory for another use, from the same room and with the same life. Zero on failure. */
CUdeviceptr copy_store_allocate(struct copy_store *store, size_t size);

/* A copy that is there or planned already, or NULL. */
const struct copy *copy_store_find(struct copy_store *store, struct content content);

/* Frees the copies from earlier openings that were not found in this one. */
void copy_store_drop_unused(struct copy_store *store);

/* Leaves `spared_bytes` of the device's room alone. NULL if there is room nowhere. */
const struct copy *copy_store_plan(struct copy_store *store, CUdeviceptr source,
				   struct content content, size_t spared_bytes);

/* Likewise for bytes whose hash is unknown. It is on the device, where it can be hashed later. */
const struct copy *copy_store_plan_unhashed(struct copy_store *store, CUdeviceptr source,
					    size_t size);

/* Makes the planned copies, with no launch. If that fails, they are cancelled. */
bool copy_store_fill(struct copy_store *store);
void copy_store_cancel(struct copy_store *store);

/* Queues the copy's bytes for `to` on the context's private stream. */
bool copy_store_put_back(const struct copy_store *store, const struct copy *copy, CUdeviceptr to);

/* Safe whether or not it is open. */
void copy_store_close(struct copy_store *store);

/* For a closed store: whether it holds more of the host's memory than it may by now. */
bool copy_store_is_over_host_limit(const struct copy_store *store);

/* Frees all that a closed store holds. */
void copy_store_finish(struct copy_store *store);
