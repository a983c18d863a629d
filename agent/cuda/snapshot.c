#include "agent/cuda/snapshot.h"

#include "agent/cuda/mirror.h"
#include "agent/cuda/sweep.h"

/* Up to this much, saving everything costs less than one pass and leaves nothing to guess. */
#define SAVE_ALL_BYTES (8UL << 30)
/* How far past a pointer a launch is taken to write, when its whole allocation will not fit. */
#define REACH_BYTES (256UL << 20)
#define COPY_ALIGNMENT 256
#define SURPRISES_MAX 4096

static const char no_room[] = "not replayed, as there is no room to save its memory";
static const char gpu_failed[] = "not replayed, as the GPU could not check its memory";

struct piece {
	CUdeviceptr live;
	size_t size;
	enum region_kind kind;
	/* The copies, or zero. Managed memory is hashed through them, so that it does not migrate.
	 */
	CUdeviceptr before;
	CUdeviceptr after;
	bool is_wanted;
	bool is_hashed;
	uint64_t hash;
};

static struct {
	const struct context *context;
	bool watches_host;
	/* In address order up to `opening_count`. Later ones are new allocations, all saved. */
	VECTOR(struct piece) pieces;
	size_t opening_count;
	uint64_t last_serial;
	/* What we may still take of the GPU's memory. */
	size_t budget;
	size_t opening_budget;
	VECTOR(CUdeviceptr) buffers;
	/* Room for a job for each piece, here and on the GPU, so that restoring needs no more. */
	struct sweep_job *jobs;
	CUdeviceptr job_table;
	size_t job_capacity;
} snapshot;

/* Pieces that changed although no argument pointed there. Later windows save them. */
static VECTOR(CUdeviceptr) surprises;

static size_t copy_size(const struct piece *piece)
{
	return (piece->size + COPY_ALIGNMENT - 1) / COPY_ALIGNMENT * COPY_ALIGNMENT;
}

static CUdeviceptr allocate(size_t size)
{
	CUdeviceptr buffer;

	if (size > snapshot.budget || !vector_reserve(&snapshot.buffers) ||
	    api.cuMemAlloc(&buffer, size))
		return 0;
	snapshot.budget -= size;
	snapshot.buffers.items[snapshot.buffers.count++] = buffer;
	return buffer;
}

static bool reserve_jobs(void)
{
	if (snapshot.pieces.count <= snapshot.job_capacity)
		return true;

	size_t capacity = snapshot.pieces.capacity;
	struct sweep_job *jobs = reallocarray(snapshot.jobs, capacity, sizeof(*jobs));
	if (!jobs)
		return false;
	snapshot.jobs = jobs;

	CUdeviceptr table = allocate(capacity * sizeof(*jobs));
	if (!table)
		return false;
	snapshot.job_table = table;
	snapshot.job_capacity = capacity;
	return true;
}

/* Cuts at fixed addresses, so that only a region's first piece can be unaligned. */
static bool add_region(const struct region *region, bool is_wanted)
{
	CUdeviceptr end = region->start + region->size;

	for (CUdeviceptr start = region->start; start < end;) {
		CUdeviceptr cut = (start / SWEEP_JOB_BYTES + 1) * SWEEP_JOB_BYTES;
		struct piece piece = { .live = start,
				       .size = (cut < end ? cut : end) - start,
				       .kind = region->kind,
				       .is_wanted = is_wanted || region->kind == REGION_MANAGED };

		if (!vector_push(&snapshot.pieces, piece))
			return false;
		start += piece.size;
	}
	return true;
}

/* Globals are always saved, since no argument points to them. */
static bool add_new_regions(bool is_opening)
{
	size_t count;
	const struct region *regions = memory_regions(&count);

	if (!is_opening && snapshot.last_serial == memory_last_serial())
		return true;
	for (const struct region *region = regions; region < regions + count; region++) {
		bool is_private = region->kind == REGION_PRIVATE;

		if (region->serial <= snapshot.last_serial ||
		    !memory_is_visible(region, snapshot.context) || mirror_covers(region))
			continue;
		/* Hashing takes a launch, which a pass in progress would count. */
		if ((!is_opening && !is_private) ||
		    !add_region(region, is_private && (region->is_global || !is_opening)))
			return false;
	}
	snapshot.last_serial = memory_last_serial();
	return reserve_jobs();
}

static size_t wanted_bytes(void)
{
	size_t bytes = 0;

	for (size_t i = 0; i < snapshot.pieces.count; i++)
		if (snapshot.pieces.items[i].is_wanted)
			bytes += 2 * copy_size(&snapshot.pieces.items[i]);
	return bytes;
}

/* Asks for the unsaved pieces in a range, all or none. `room` is what the budget has left. */
static bool want_range(CUdeviceptr start, CUdeviceptr end, size_t *room)
{
	struct piece *first = snapshot.pieces.items;
	const struct piece *limit = first + snapshot.opening_count;
	size_t bytes = 0;

	for (size_t count = snapshot.opening_count; count;) {
		size_t half = count / 2;
		bool is_earlier = first[half].live + first[half].size <= start;

		first += is_earlier ? half + 1 : 0;
		count = is_earlier ? count - half - 1 : half;
	}
	for (const struct piece *piece = first; piece < limit && piece->live < end; piece++)
		if (piece->kind == REGION_PRIVATE && !piece->before && !piece->is_wanted)
			bytes += 2 * copy_size(piece);
	if (bytes > *room)
		return false;
	*room -= bytes;
	for (struct piece *piece = first; piece < limit && piece->live < end; piece++)
		piece->is_wanted |= piece->kind == REGION_PRIVATE && !piece->before;
	return true;
}

/* Each takes in more than the one before. */
enum reach {
	REACH_PIECE,
	REACH_NEAR,
	REACH_ALLOCATION,
};

static bool want_reach(CUdeviceptr pointer, enum reach reach, size_t *room)
{
	const struct region *region = memory_find(pointer);

	if (!region)
		return true;
	if (reach == REACH_PIECE)
		return want_range(pointer, pointer + 1, room);

	/* One array can span many mappings, where it never spans two allocations. */
	CUdeviceptr end = region->start + region->size;
	if (reach == REACH_NEAR)
		return want_range(
			pointer,
			region->handle || pointer + REACH_BYTES < end ? pointer + REACH_BYTES : end,
			room);
	return 2 * region->size > snapshot.opening_budget || want_range(region->start, end, room);
}

/* A little of each array first, so that large inputs leave room for the outputs. */
static bool want_step(const struct step *step)
{
	size_t wanted = wanted_bytes();
	size_t room = snapshot.budget > wanted ? snapshot.budget - wanted : 0;
	bool fits = true;

	for (enum reach reach = REACH_PIECE; reach <= REACH_ALLOCATION; reach++) {
		for (const struct step *part = step_first_part(step); part < step_parts_end(step);
		     part++) {
			if (!part->kernel && reach == REACH_PIECE)
				fits &= want_range(part->to, part->to ? part->to + part->bytes : 0,
						   &room);
			for (size_t i = 0; part->kernel && i < step_word_count(part); i++)
				fits &= want_reach(step_word(part, i), reach, &room);
		}
	}
	return fits;
}

/* Gives each wanted piece its two copies, and leaves it wanted until `before` is filled. */
static bool allocate_copies(void)
{
	size_t bytes = wanted_bytes();
	CUdeviceptr next = bytes ? allocate(bytes) : 0;

	for (size_t i = 0; next && i < snapshot.pieces.count; i++) {
		struct piece *piece = &snapshot.pieces.items[i];

		if (!piece->is_wanted)
			continue;
		piece->before = next;
		piece->after = next + copy_size(piece);
		next += 2 * copy_size(piece);
	}
	return next || !bytes;
}

static bool copy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return !api.cuMemcpyAsync(to, from, size, snapshot.context->stream);
}

static bool is_restored(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE && piece->before;
}

/* One job for each piece, in order. A job of no size does nothing. */
static bool sweep_pieces(struct sweep_job (*job_for)(const struct piece *piece))
{
	for (size_t i = 0; i < snapshot.pieces.count; i++)
		snapshot.jobs[i] = job_for(&snapshot.pieces.items[i]);
	return sweep_run(snapshot.context, snapshot.job_table, snapshot.jobs,
			 snapshot.pieces.count);
}

static struct sweep_job opening_job(const struct piece *piece)
{
	if (piece->kind == REGION_PINNED && !snapshot.watches_host)
		return (struct sweep_job){ .size = 0 };
	if (piece->kind == REGION_MANAGED)
		return (struct sweep_job){ .from = piece->before, .size = piece->size };
	return (struct sweep_job){ .from = piece->live, .to = piece->before, .size = piece->size };
}

/* A piece that was saved late must have been untouched until then. */
static struct sweep_job proof_job(const struct piece *piece)
{
	CUdeviceptr from = piece->kind == REGION_MANAGED ? piece->after
			   : piece->before               ? piece->before
							 : piece->live;

	return (struct sweep_job){ .from = from, .size = piece->is_hashed ? piece->size : 0 };
}

static struct sweep_job keeping_job(const struct piece *piece)
{
	return (struct sweep_job){ piece->live, piece->after,
				   .size = is_restored(piece) ? piece->size : 0 };
}

static struct sweep_job rewinding_job(const struct piece *piece)
{
	return (struct sweep_job){ piece->before, piece->live,
				   .size = is_restored(piece) ? piece->size : 0 };
}

/* Also hashes the private memory that has no copy, which the replay must have left alone. */
static struct sweep_job restoring_job(const struct piece *piece)
{
	if (is_restored(piece))
		return (struct sweep_job){ piece->after, piece->live, .size = piece->size };
	return (struct sweep_job){ piece->live,
				   .size = piece->kind == REGION_PRIVATE ? piece->size : 0 };
}

static void choose_opening_pieces(const struct step *first)
{
	size_t wanted = wanted_bytes();
	size_t room = snapshot.budget > wanted ? snapshot.budget - wanted : 0;
	size_t room_for_all = room < 2 * SAVE_ALL_BYTES ? room : 2 * SAVE_ALL_BYTES;

	if (want_range(0, UINT64_MAX, &room_for_all))
		return;
	for (size_t i = 0; i < surprises.count; i++)
		want_range(surprises.items[i], surprises.items[i] + 1, &room);
	/* What does not fit may well be only read, and the proof will tell. */
	want_step(first);
}

const char *snapshot_open(struct context *context, const struct step *first, bool watches_host)
{
	size_t free_bytes, total_bytes;

	snapshot.context = context;
	snapshot.watches_host = watches_host;
	if (api.cuMemGetInfo(&free_bytes, &total_bytes))
		return gpu_failed;
	/* The rest is for the target and for its neighbours. */
	snapshot.opening_budget = snapshot.budget = free_bytes / 2;

	const char *why = watches_host ? mirror_open(context, first, &snapshot.budget) : NULL;
	if (why)
		return why;
	if (!add_new_regions(true))
		return no_room;
	snapshot.opening_count = snapshot.pieces.count;
	choose_opening_pieces(first);
	if (!allocate_copies())
		return no_room;

	struct piece *pieces = snapshot.pieces.items;
	for (size_t i = 0; i < snapshot.pieces.count; i++)
		if (pieces[i].kind == REGION_MANAGED &&
		    !copy(pieces[i].before, pieces[i].live, pieces[i].size))
			return gpu_failed;
	if (!sweep_pieces(opening_job))
		return gpu_failed;
	for (size_t i = 0; i < snapshot.pieces.count; i++) {
		pieces[i].is_wanted = false;
		pieces[i].is_hashed = !is_restored(&pieces[i]) && snapshot.jobs[i].size;
		pieces[i].hash = snapshot.jobs[i].hash;
	}
	return NULL;
}

/*
 * With plain copies, which the counters do not take for launches. Earlier steps may still be
 * running, and if they write here, the proof fails.
 */
static bool save_wanted(void)
{
	bool saved = true;

	for (size_t i = 0; saved && i < snapshot.pieces.count; i++) {
		const struct piece *piece = &snapshot.pieces.items[i];

		if (piece->is_wanted)
			saved = copy(piece->before, piece->live, piece->size);
	}
	return !api.cuStreamSynchronize(snapshot.context->stream) && saved;
}

bool snapshot_extend(const struct step *step, bool takes_part)
{
	size_t old_count = snapshot.pieces.count;
	bool extended = add_new_regions(false) && (want_step(step) || takes_part);

	if (extended && !wanted_bytes())
		return true;
	extended = extended && allocate_copies() && save_wanted();
	for (size_t i = 0; i < snapshot.pieces.count; i++) {
		struct piece *piece = &snapshot.pieces.items[i];

		if (piece->is_wanted && !extended)
			piece->before = piece->after = 0;
		piece->is_wanted = false;
	}
	if (!extended)
		snapshot.pieces.count = old_count;
	return extended;
}

static bool has_kind(enum region_kind kind)
{
	for (size_t i = 0; i < snapshot.pieces.count; i++)
		if (snapshot.pieces.items[i].kind == kind)
			return true;
	return false;
}

bool snapshot_needs_prompt_proof(void)
{
	return has_kind(REGION_MANAGED);
}

static const char *find_unsaved_changes(void)
{
	const char *why = NULL;

	for (size_t i = 0; i < snapshot.pieces.count; i++) {
		const struct piece *piece = &snapshot.pieces.items[i];

		if (!piece->is_hashed || piece->hash == snapshot.jobs[i].hash)
			continue;
		if (piece->kind == REGION_SHARED)
			return "not replayed, as shared memory changed meanwhile";
		if (piece->kind != REGION_PRIVATE) {
			why = "not replayed, as pinned or managed memory changed that had not been "
			      "saved";
			mirror_remember(piece->live);
			continue;
		}
		why = "not replayed, as memory changed that had not been saved";
		if (surprises.count == SURPRISES_MAX)
			surprises.count = 0;
		(void)vector_push(&surprises, piece->live);
	}
	return why;
}

const char *snapshot_seal(bool (*gpu_spared_host)(void))
{
	for (size_t i = 0; i < snapshot.pieces.count; i++) {
		const struct piece *piece = &snapshot.pieces.items[i];

		if (piece->kind == REGION_MANAGED && !copy(piece->after, piece->live, piece->size))
			return gpu_failed;
	}
	if (!sweep_pieces(proof_job))
		return gpu_failed;

	const char *why = find_unsaved_changes();
	bool reaches_host = (has_kind(REGION_PINNED) && !snapshot.watches_host) ||
			    snapshot.context->device->reaches_pageable_memory;

	/* Once a launch call has returned, the host may have put back what the launch wrote. */
	if (!why && reaches_host && !gpu_spared_host())
		why = "not replayed, as it may have used pinned or ordinary host memory";
	return why || sweep_pieces(keeping_job) ? why : gpu_failed;
}

bool snapshot_rewind(void)
{
	return sweep_pieces(rewinding_job) && mirror_rewind();
}

bool snapshot_restore(void)
{
	bool is_intact = sweep_pieces(restoring_job);

	for (size_t i = 0; is_intact && i < snapshot.pieces.count; i++) {
		const struct piece *piece = &snapshot.pieces.items[i];

		if (piece->kind == REGION_PRIVATE && !piece->before)
			is_intact = piece->hash == snapshot.jobs[i].hash;
	}
	return mirror_restore() && is_intact;
}

void snapshot_close(void)
{
	mirror_close();
	for (size_t i = 0; i < snapshot.buffers.count; i++)
		api.cuMemFree(snapshot.buffers.items[i]);
	snapshot.buffers.count = 0;
	snapshot.pieces.count = 0;
	snapshot.opening_count = 0;
	snapshot.last_serial = 0;
	snapshot.job_capacity = 0;
}
