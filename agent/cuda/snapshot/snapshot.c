#include "agent/cuda/snapshot/snapshot.h"

#include "agent/base/threads.h"
#include "agent/cuda/program/program.h"
#include "agent/cuda/snapshot/pageable.h"
#include "agent/cuda/snapshot/reach.h"
#include "proto/support/clock.h"

#define MISSED_WRITES_MAX 4096
/* What the launches change is put back in every pass, so its copies should be on the device. */
#define SPARED_SHARE 4
#define BUSY_CHECK_NS (10 * NS_PER_MS)
#define BUSY_SHARE 10
#define IDLE_HOST_COPIES_NS (30 * NS_PER_SECOND)
/* Finding no room takes a reading of all memory, which rotation must not pay for each window. */
#define NO_ROOM_RETRY_NS (2 * NS_PER_SECOND)

/* Declares `piece`. */
#define EACH_PIECE(snapshot)                                 \
	for (struct piece *piece = (snapshot)->pieces.items; \
	     piece < (snapshot)->pieces.items + (snapshot)->pieces.count; piece++)

static const struct memory_map *map_of(const struct snapshot *snapshot)
{
	return &snapshot->context->program->memory;
}

bool snapshot_saves_all(const struct snapshot *snapshot)
{
	return snapshot->context->program->settings->replay_memory ==
	       ACU__SETTINGS__REPLAY_MEMORY__MEMORY_ALL;
}

static bool has_kind(const struct snapshot *snapshot, enum region_kind kind)
{
	EACH_PIECE (snapshot)
		if (piece->kind == kind)
			return true;
	return false;
}

static CUdeviceptr source_of(const struct piece *piece)
{
	return piece->staging ? piece->staging : piece->live;
}

static struct content content_at(const struct piece *piece, enum moment moment)
{
	return (struct content){ piece->hash[moment], piece->size,
				 source_of(piece) % HASH_ALIGNMENT == 0 };
}

static struct hash_job *job_of(const struct snapshot *snapshot, const struct piece *piece)
{
	return &snapshot->jobs[piece - snapshot->pieces.items];
}

static bool reserve_jobs(struct snapshot *snapshot)
{
	if (snapshot->pieces.count <= snapshot->job_capacity)
		return true;

	size_t capacity = snapshot->pieces.capacity;
	struct hash_job *jobs = reallocarray(snapshot->jobs, capacity, sizeof(*jobs));
	if (!jobs)
		return false;
	snapshot->jobs = jobs;

	CUdeviceptr table = copy_store_allocate(&snapshot->store, capacity * sizeof(*jobs));
	if (!table)
		return false;
	snapshot->job_table = table;
	snapshot->job_capacity = capacity;
	return true;
}

/* Cuts at fixed addresses, so that only a region's first piece can be unaligned. */
static bool add_region(struct snapshot *snapshot, const struct region *region, bool is_new)
{
	CUdeviceptr end = region->start + region->size;
	bool is_managed = region->kind == REGION_MANAGED;
	CUdeviceptr staging = is_managed ? copy_store_allocate(&snapshot->store, region->size) : 0;
	/* No argument points to globals. */
	bool is_wanted =
		is_managed || (region->kind == REGION_PRIVATE &&
			       (snapshot_saves_all(snapshot) || region->is_global || is_new));

	if (is_managed && !staging)
		return false;
	for (CUdeviceptr start = region->start; start < end;) {
		CUdeviceptr cut = (start / HASH_JOB_BYTES + 1) * HASH_JOB_BYTES;
		struct piece piece = { .live = start,
				       .size = (cut < end ? cut : end) - start,
				       .kind = region->kind,
				       .staging = staging ? staging + (start - region->start) : 0,
				       .is_hashed = region->kind != REGION_PINNED ||
						    snapshot->watches_host,
				       .is_wanted = is_wanted,
				       .is_new = is_new };

		if (!vector_push(&snapshot->pieces, piece))
			return false;
		start += piece.size;
	}
	return true;
}

/* Whether only a hash would show a write to it, which another process could undo unseen. */
static bool is_unprovable(const struct snapshot *snapshot, const struct region *region)
{
	return region->kind == REGION_SHARED ||
	       (region->is_exported && (region->kind == REGION_MANAGED || snapshot->watches_host));
}

/* A global can become known a second time, with other bounds, when it has changed already. */
static bool has_piece_in(const struct snapshot *snapshot, const struct region *region)
{
	EACH_PIECE (snapshot)
		if (piece->live < region->start + region->size &&
		    region->start < piece->live + piece->size)
			return true;
	return false;
}

static enum reason add_regions(struct snapshot *snapshot, bool is_opening)
{
	const struct memory_map *map = map_of(snapshot);
	const struct region *regions = map->regions.items;

	if (!is_opening && snapshot->last_serial == map_of(snapshot)->last_serial)
		return NO_REASON;
	for (const struct region *region = regions; region < regions + map->regions.count;
	     region++) {
		if (region->serial <= snapshot->last_serial ||
		    !memory_is_visible(region, snapshot->context) ||
		    host_snapshot_covers(&snapshot->host, region))
			continue;
		if (snapshot_saves_all(snapshot) && is_unprovable(snapshot, region))
			return REASON_HAS_SHARED;
		/* The guard counts accesses to all host memory, however new. */
		if (!is_opening && region->kind == REGION_PINNED && !snapshot->watches_host &&
		    snapshot_needs_guard(snapshot))
			continue;
		/* Hashing takes a launch, which a pass in progress would count. */
		if ((!is_opening &&
		     (region->kind != REGION_PRIVATE || has_piece_in(snapshot, region))) ||
		    !add_region(snapshot, region, !is_opening))
			return REASON_NO_ROOM;
	}
	snapshot->last_serial = map_of(snapshot)->last_serial;
	return reserve_jobs(snapshot) ? NO_REASON : REASON_NO_ROOM;
}

static bool is_private(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE;
}

static bool is_ours_to_restore(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE || piece->kind == REGION_MANAGED;
}

static bool is_hashed(const struct piece *piece)
{
	return piece->is_hashed;
}

static void list_jobs(struct snapshot *snapshot, bool (*is_chosen)(const struct piece *piece))
{
	EACH_PIECE (snapshot)
		*job_of(snapshot, piece) =
			(struct hash_job){ source_of(piece),
					   .size = is_chosen(piece) ? piece->size : 0 };
}

static bool run_jobs(struct snapshot *snapshot)
{
	return hash_run(snapshot->context, snapshot->job_table, snapshot->jobs,
			snapshot->pieces.count);
}

/* Leaves each chosen piece's hash in its job. */
static bool hash_pieces(struct snapshot *snapshot, bool (*is_chosen)(const struct piece *piece))
{
	EACH_PIECE (snapshot)
		if (piece->staging && is_chosen(piece) &&
		    api.cuMemcpyAsync(piece->staging, piece->live, piece->size,
				      snapshot->context->stream))
			return false;
	list_jobs(snapshot, is_chosen);
	return run_jobs(snapshot);
}

static struct reach reach_of_pieces(const struct snapshot *snapshot)
{
	size_t room = snapshot->store.device_room, promised = 0;

	EACH_PIECE (snapshot)
		promised += piece->is_wanted      ? MOMENTS * piece->size
			    : piece->copy[BEFORE] ? piece->size
						  : 0;
	return (struct reach){ map_of(snapshot), snapshot->pieces.items, snapshot->opening_count,
			       room > promised ? room - promised : 0, snapshot->opening_room };
}

static void want_reached_pieces(struct snapshot *snapshot, const struct step *first)
{
	struct reach reach = reach_of_pieces(snapshot);

	if (reach_want_all(&reach))
		return;
	for (size_t i = 0; i < snapshot->missed_writes.count; i++)
		reach_want_address(&reach, snapshot->missed_writes.items[i]);
	/* What does not fit may well be only read, and the proof will tell. */
	reach_want_step(&reach, first);
}

static bool save_wanted(struct snapshot *snapshot, enum moment moment, size_t spared_bytes)
{
	EACH_PIECE (snapshot) {
		if (piece->is_wanted && !(piece->copy[moment] = copy_store_plan(
						  &snapshot->store, source_of(piece),
						  content_at(piece, moment), spared_bytes)))
			return false;
		piece->is_wanted = false;
	}
	return copy_store_fill(&snapshot->store);
}

static bool holds_pageable_pointers(struct snapshot *snapshot)
{
	list_jobs(snapshot, is_hashed);
	return pageable_is_pointed_to_from(snapshot->context, snapshot->job_table, snapshot->jobs,
					   snapshot->pieces.count);
}

/* Another thread could undo a write to such memory before its hash is taken. */
static bool hashes_host_memory(const struct snapshot *snapshot)
{
	return has_kind(snapshot, REGION_MANAGED) ||
	       (snapshot->watches_host && has_kind(snapshot, REGION_PINNED));
}

/* The proof would then fail too, and the launch is better counted in place. */
static bool are_others_busy(const struct snapshot *snapshot)
{
	int64_t begun_ns = clock_now_ns(), before_ns;

	if ((!snapshot->host.jobs.count && !hashes_host_memory(snapshot)) ||
	    (before_ns = threads_others_time_ns()) < 0)
		return false;
	clock_sleep_ns(BUSY_CHECK_NS);
	return threads_others_time_ns() - before_ns > (clock_now_ns() - begun_ns) / BUSY_SHARE;
}

enum reason snapshot_open(struct snapshot *snapshot, struct context *context,
			  const struct step *first, bool watches_host, bool prefers_host)
{
	size_t free_bytes, total_bytes;

	snapshot->context = context;
	snapshot->watches_host = watches_host;
	memory_drop_stale_globals(&context->program->memory);
	if (api.cuMemGetInfo(&free_bytes, &total_bytes))
		return REASON_CHECK_FAILED;
	if (context->device == snapshot->full_device &&
	    free_bytes <= snapshot->too_few_free_bytes && clock_now_ns() < snapshot->retry_ns)
		return REASON_NO_ROOM_FOR_ALL;

	/* The rest is for the program and for its neighbours. */
	size_t room = snapshot->opening_room = free_bytes / 2;
	enum reason why = watches_host ? host_snapshot_open(&snapshot->host, context, first, &room)
				       : NO_REASON;
	copy_store_open(&snapshot->store, context, room);
	if (why || (why = add_regions(snapshot, true)))
		return why;
	snapshot->opening_count = snapshot->pieces.count;
	if (are_others_busy(snapshot))
		return REASON_OTHER_THREAD;
	if (!hash_pieces(snapshot, is_hashed))
		return REASON_CHECK_FAILED;
	EACH_PIECE (snapshot) {
		piece->hash[BEFORE] = job_of(snapshot, piece)->result;
		copy_store_find(&snapshot->store, content_at(piece, BEFORE));
	}
	copy_store_drop_unused(&snapshot->store);
	if (context->device->reaches_pageable_memory && holds_pageable_pointers(snapshot))
		return REASON_PAGEABLE_POINTERS;
	if (!snapshot_saves_all(snapshot))
		want_reached_pieces(snapshot, first);
	snapshot->store.prefers_host = prefers_host;

	bool is_saved = save_wanted(snapshot, BEFORE, snapshot->store.device_room / SPARED_SHARE);
	snapshot->store.prefers_host = false;
	if (is_saved)
		return NO_REASON;
	if (!snapshot_saves_all(snapshot))
		return REASON_NO_ROOM;
	snapshot->full_device = context->device;
	snapshot->too_few_free_bytes = free_bytes;
	snapshot->retry_ns = clock_now_ns() + NO_ROOM_RETRY_NS;
	return REASON_NO_ROOM_FOR_ALL;
}

/* The program may have allocated memory since the snapshot opened. */
static void limit_device_room(struct snapshot *snapshot)
{
	size_t free_bytes, total_bytes;

	if (!api.cuMemGetInfo(&free_bytes, &total_bytes) &&
	    snapshot->store.device_room > free_bytes / 2)
		snapshot->store.device_room = free_bytes / 2;
}

/* Earlier steps may still be running, and if they write to such a piece, the proof fails. */
static bool save_late(struct snapshot *snapshot)
{
	bool is_saved = true;

	EACH_PIECE (snapshot)
		if (is_saved && piece->is_wanted)
			is_saved = (piece->copy[BEFORE] = copy_store_plan_unhashed(
					    &snapshot->store, piece->live, piece->size)) != NULL;
	return is_saved && copy_store_fill(&snapshot->store);
}

bool snapshot_extend(struct snapshot *snapshot, const struct step *step, bool takes_part)
{
	size_t old_count = snapshot->pieces.count;
	uint64_t old_serial = snapshot->last_serial;

	if (snapshot_saves_all(snapshot) && old_serial == map_of(snapshot)->last_serial)
		return true;
	if (old_serial != map_of(snapshot)->last_serial)
		limit_device_room(snapshot);

	bool is_extended = !add_regions(snapshot, false);
	if (is_extended && !snapshot_saves_all(snapshot)) {
		struct reach reach = reach_of_pieces(snapshot);

		is_extended = reach_want_step(&reach, step) || takes_part;
	}
	is_extended = is_extended && save_late(snapshot);
	EACH_PIECE (snapshot) {
		if (piece->is_wanted && !is_extended)
			piece->copy[BEFORE] = NULL;
		piece->is_wanted = false;
	}
	if (!is_extended) {
		copy_store_cancel(&snapshot->store);
		snapshot->pieces.count = old_count;
		snapshot->last_serial = old_serial;
	}
	return is_extended;
}

bool snapshot_needs_prompt_proof(const struct snapshot *snapshot)
{
	return has_kind(snapshot, REGION_MANAGED);
}

bool snapshot_needs_guard(const struct snapshot *snapshot)
{
	return (has_kind(snapshot, REGION_PINNED) && !snapshot->watches_host) ||
	       snapshot->context->device->reaches_pageable_memory;
}

enum reason snapshot_before_run(struct snapshot *snapshot)
{
	if (snapshot->host.jobs.count || hashes_host_memory(snapshot))
		snapshot->others_time_ns = threads_others_time_ns();
	return host_snapshot_before_run(&snapshot->host);
}

enum reason snapshot_after_run(struct snapshot *snapshot)
{
	enum reason why = host_snapshot_after_run(&snapshot->host);

	return !why && snapshot->host.jobs.count &&
			       !threads_were_idle_since(snapshot->others_time_ns)
		       ? REASON_OTHER_THREAD
		       : why;
}

static bool was_saved_late(const struct piece *piece)
{
	return piece->copy[BEFORE] && !piece->copy[BEFORE]->is_findable;
}

/* A late copy that is not what the piece first held is as good as none. */
static bool check_late_copies(struct snapshot *snapshot)
{
	bool has_any = false;

	list_jobs(snapshot, was_saved_late);
	EACH_PIECE (snapshot) {
		if (was_saved_late(piece))
			job_of(snapshot, piece)->from = piece->copy[BEFORE]->on_device;
		has_any |= was_saved_late(piece);
	}
	if (has_any && !run_jobs(snapshot))
		return false;
	EACH_PIECE (snapshot) {
		if (piece->is_new)
			piece->hash[BEFORE] = job_of(snapshot, piece)->result;
		else if (was_saved_late(piece) &&
			 piece->hash[BEFORE] != job_of(snapshot, piece)->result)
			piece->copy[BEFORE] = NULL;
	}
	return true;
}

static enum reason find_unsaved_changes(struct snapshot *snapshot)
{
	enum reason why = NO_REASON;

	EACH_PIECE (snapshot) {
		if (piece->hash[AFTER] == piece->hash[BEFORE] ||
		    (is_private(piece) && piece->copy[BEFORE]))
			continue;
		if (piece->kind == REGION_SHARED)
			return REASON_SHARED_CHANGED;
		if (!is_private(piece)) {
			why = REASON_HOST_CHANGED;
			host_snapshot_remember(&snapshot->host,
					       memory_find(map_of(snapshot), piece->live));
			continue;
		}
		why = REASON_UNSAVED_CHANGED;
		if (snapshot->missed_writes.count == MISSED_WRITES_MAX)
			snapshot->missed_writes.count = 0;
		(void)vector_push(&snapshot->missed_writes, piece->live);
	}
	return why;
}

enum reason snapshot_seal(struct snapshot *snapshot, bool (*gpu_spared_host)(void *data),
			  void *data)
{
	if (!hash_pieces(snapshot, is_hashed))
		return REASON_CHECK_FAILED;
	EACH_PIECE (snapshot)
		piece->hash[AFTER] = job_of(snapshot, piece)->result;
	if (!check_late_copies(snapshot))
		return REASON_CHECK_FAILED;

	enum reason why = find_unsaved_changes(snapshot);

	if (!why && hashes_host_memory(snapshot) &&
	    !threads_were_idle_since(snapshot->others_time_ns))
		why = REASON_OTHER_THREAD;
	/* Once a launch call has returned, the host may have put back what the launch wrote. */
	if (!why && snapshot_needs_guard(snapshot) && !gpu_spared_host(data))
		why = REASON_USED_HOST;
	if (why)
		return why;
	EACH_PIECE (snapshot) {
		piece->copy[AFTER] = piece->copy[BEFORE];
		piece->is_wanted = piece->hash[AFTER] != piece->hash[BEFORE];
	}
	limit_device_room(snapshot);
	return save_wanted(snapshot, AFTER, 0) ? NO_REASON : REASON_NO_ROOM;
}

static bool differs(const struct snapshot *snapshot, const struct piece *piece, enum moment moment)
{
	return job_of(snapshot, piece)->size &&
	       job_of(snapshot, piece)->result != piece->hash[moment];
}

/* By their hashes, since a launch may write elsewhere when it is repeated. */
static bool put_back(struct snapshot *snapshot, bool (*is_chosen)(const struct piece *piece),
		     enum moment moment)
{
	bool is_whole = hash_pieces(snapshot, is_chosen);

	EACH_PIECE (snapshot)
		if (is_whole && differs(snapshot, piece, moment))
			is_whole = piece->copy[moment] &&
				   copy_store_put_back(&snapshot->store, piece->copy[moment],
						       piece->live);
	return !api.cuStreamSynchronize(snapshot->context->stream) && is_whole;
}

bool snapshot_rewind(struct snapshot *snapshot)
{
	return put_back(snapshot, is_private, BEFORE) &&
	       host_snapshot_rewind(&snapshot->host, snapshot->others_time_ns);
}

static bool is_as_after_run(struct snapshot *snapshot)
{
	bool is_intact = hash_pieces(snapshot, is_private);

	EACH_PIECE (snapshot)
		is_intact = is_intact && !differs(snapshot, piece, AFTER);
	return is_intact;
}

bool snapshot_restore(struct snapshot *snapshot)
{
	/* What changed in managed memory is the replay's doing only if no thread has run. */
	bool takes_managed = has_kind(snapshot, REGION_MANAGED) &&
			     threads_were_idle_since(snapshot->others_time_ns);

	return put_back(snapshot, takes_managed ? is_ours_to_restore : is_private, AFTER) &&
	       is_as_after_run(snapshot) &&
	       host_snapshot_restore(&snapshot->host, snapshot->others_time_ns);
}

void snapshot_close(struct snapshot *snapshot)
{
	host_snapshot_close(&snapshot->host);
	copy_store_close(&snapshot->store);
	if (snapshot->pieces.count)
		snapshot->closed_ns = clock_now_ns();
	snapshot->pieces.count = 0;
	snapshot->opening_count = 0;
	snapshot->last_serial = 0;
	snapshot->job_capacity = 0;
}

void snapshot_tick(struct snapshot *snapshot)
{
	if (!snapshot->pieces.count && snapshot->store.host_bytes &&
	    (clock_now_ns() - snapshot->closed_ns > IDLE_HOST_COPIES_NS ||
	     copy_store_is_over_host_limit(&snapshot->store)))
		copy_store_finish(&snapshot->store);
}

void snapshot_finish(struct snapshot *snapshot)
{
	copy_store_finish(&snapshot->store);
	free(snapshot->pieces.items);
	free(snapshot->jobs);
	free(snapshot->missed_writes.items);
	free(snapshot->host.jobs.items);
	*snapshot = (struct snapshot){ 0 };
}
