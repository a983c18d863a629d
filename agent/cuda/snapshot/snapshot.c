#include "agent/cuda/snapshot/snapshot.h"

#include "agent/base/threads.h"
#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/snapshot/host_snapshot.h"
#include "agent/cuda/snapshot/pageable.h"
#include "agent/cuda/snapshot/reach.h"
#include "proto/support/clock.h"

#define MISSED_WRITES_MAX 4096
/* What the launches change is put back in every pass, so its copies should be on the device. */
#define SPARED_SHARE 4
#define IDLE_HOST_COPIES_NS (30 * NS_PER_SECOND)

static const char no_room[] = "not replayed, as there is no room to save its memory";
static const char no_room_for_all[] =
	"not replayed, as there is no room to save all of the program's memory (see "
	"--replay-host-memory and --replay-memory)";
static const char other_thread[] =
	"not replayed, as another thread may have used pinned or managed memory";
static const char gpu_failed[] = "not replayed, as the GPU could not check its memory";

static struct {
	struct context *context;
	bool watches_host;
	/* In address order up to `opening_count`. Later ones are new allocations. */
	VECTOR(struct piece) pieces;
	size_t opening_count;
	uint64_t last_serial;
	struct copy_store store;
	size_t opening_room;
	int64_t closed_ns;
	/* Of the program's other threads, as its run began. */
	int64_t others_time_ns;
	/* Room for a job for each piece, here and on the GPU, so that restoring needs no more. */
	struct sweep_job *jobs;
	CUdeviceptr job_table;
	size_t job_capacity;
	/* Pieces that changed although no argument pointed there. Later windows save them. */
	VECTOR(CUdeviceptr) missed_writes;
} snapshot;

#define EACH_PIECE(piece)                                 \
	for (struct piece *piece = snapshot.pieces.items; \
	     (piece) < snapshot.pieces.items + snapshot.pieces.count; (piece)++)

static bool saves_all(void)
{
	return settings->replay_memory == ACU__SETTINGS__REPLAY_MEMORY__MEMORY_ALL;
}

static bool has_kind(enum region_kind kind)
{
	EACH_PIECE (piece)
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
				 source_of(piece) % SWEEP_ALIGNMENT == 0 };
}

static struct sweep_job *job_of(const struct piece *piece)
{
	return &snapshot.jobs[piece - snapshot.pieces.items];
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

	CUdeviceptr table = copy_store_allocate(&snapshot.store, capacity * sizeof(*jobs));
	if (!table)
		return false;
	snapshot.job_table = table;
	snapshot.job_capacity = capacity;
	return true;
}

/* Cuts at fixed addresses, so that only a region's first piece can be unaligned. */
static bool add_region(const struct region *region, bool is_new)
{
	CUdeviceptr end = region->start + region->size;
	bool is_managed = region->kind == REGION_MANAGED;
	CUdeviceptr staging = is_managed ? copy_store_allocate(&snapshot.store, region->size) : 0;
	/* No argument points to globals. */
	bool is_wanted = is_managed || (region->kind == REGION_PRIVATE &&
					(saves_all() || region->is_global || is_new));

	if (is_managed && !staging)
		return false;
	for (CUdeviceptr start = region->start; start < end;) {
		CUdeviceptr cut = (start / SWEEP_JOB_BYTES + 1) * SWEEP_JOB_BYTES;
		struct piece piece = { .live = start,
				       .size = (cut < end ? cut : end) - start,
				       .kind = region->kind,
				       .staging = staging ? staging + (start - region->start) : 0,
				       .is_wanted = is_wanted,
				       .is_new = is_new };

		if (!vector_push(&snapshot.pieces, piece))
			return false;
		start += piece.size;
	}
	return true;
}

/* Whether only a hash would show a write to it, which another process could undo unseen. */
static bool is_unprovable(const struct region *region)
{
	return region->kind == REGION_SHARED ||
	       (region->is_exported && (region->kind == REGION_MANAGED || snapshot.watches_host));
}

static const char *add_regions(bool is_opening)
{
	size_t count;
	const struct region *regions = memory_regions(&count);

	if (!is_opening && snapshot.last_serial == memory_last_serial())
		return NULL;
	for (const struct region *region = regions; region < regions + count; region++) {
		if (region->serial <= snapshot.last_serial ||
		    !memory_is_visible(region, snapshot.context) || mirror_covers(region))
			continue;
		if (saves_all() && is_unprovable(region))
			return "not replayed, as the program has memory that is shared with "
			       "another "
			       "process (see --replay-memory)";
		/* Hashing takes a launch, which a pass in progress would count. */
		if ((!is_opening && region->kind != REGION_PRIVATE) ||
		    !add_region(region, !is_opening))
			return no_room;
	}
	snapshot.last_serial = memory_last_serial();
	return reserve_jobs() ? NULL : no_room;
}

static bool is_private(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE;
}

static bool is_ours_to_restore(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE || piece->kind == REGION_MANAGED;
}

/* Otherwise a counter speaks for pinned memory. */
static bool is_hashed(const struct piece *piece)
{
	return piece->kind != REGION_PINNED || snapshot.watches_host;
}

static void list_jobs(bool (*is_chosen)(const struct piece *piece))
{
	EACH_PIECE (piece)
		*job_of(piece) = (struct sweep_job){ source_of(piece),
						     .size = is_chosen(piece) ? piece->size : 0 };
}

static bool run_jobs(void)
{
	return sweep_run(snapshot.context, snapshot.job_table, snapshot.jobs,
			 snapshot.pieces.count);
}

/* Leaves each chosen piece's hash in its job. */
static bool hash_pieces(bool (*is_chosen)(const struct piece *piece))
{
	EACH_PIECE (piece)
		if (piece->staging && is_chosen(piece) &&
		    api.cuMemcpyAsync(piece->staging, piece->live, piece->size,
				      snapshot.context->stream))
			return false;
	list_jobs(is_chosen);
	return run_jobs();
}

static struct reach reach_of_pieces(void)
{
	size_t room = snapshot.store.device_room, promised = 0;

	EACH_PIECE (piece)
		promised += piece->is_wanted      ? MOMENTS * piece->size
			    : piece->copy[BEFORE] ? piece->size
						  : 0;
	return (struct reach){ snapshot.pieces.items, snapshot.opening_count,
			       room > promised ? room - promised : 0, snapshot.opening_room };
}

static void want_reached_pieces(const struct step *first)
{
	struct reach reach = reach_of_pieces();

	if (reach_want_all(&reach))
		return;
	for (size_t i = 0; i < snapshot.missed_writes.count; i++)
		reach_want_address(&reach, snapshot.missed_writes.items[i]);
	/* What does not fit may well be only read, and the proof will tell. */
	reach_want_step(&reach, first);
}

static bool save_wanted(enum moment moment, size_t spared_bytes)
{
	EACH_PIECE (piece) {
		if (piece->is_wanted && !(piece->copy[moment] = copy_store_plan(
						  &snapshot.store, source_of(piece),
						  content_at(piece, moment), spared_bytes)))
			return false;
		piece->is_wanted = false;
	}
	return copy_store_fill(&snapshot.store);
}

static bool holds_pageable_pointers(void)
{
	list_jobs(is_hashed);
	return pageable_is_pointed_to_from(snapshot.context, snapshot.job_table, snapshot.jobs,
					   snapshot.pieces.count);
}

const char *snapshot_open(struct context *context, const struct step *first, bool watches_host)
{
	size_t free_bytes, total_bytes;

	snapshot.context = context;
	snapshot.watches_host = watches_host;
	if (api.cuMemGetInfo(&free_bytes, &total_bytes))
		return gpu_failed;

	/* The rest is for the target and for its neighbours. */
	size_t room = snapshot.opening_room = free_bytes / 2;
	const char *why = watches_host ? mirror_open(context, first, &room) : NULL;
	copy_store_open(&snapshot.store, context, room);
	if (why || (why = add_regions(true)))
		return why;
	snapshot.opening_count = snapshot.pieces.count;
	if (!hash_pieces(is_hashed))
		return gpu_failed;
	EACH_PIECE (piece) {
		piece->hash[BEFORE] = job_of(piece)->result;
		copy_store_find(&snapshot.store, content_at(piece, BEFORE));
	}
	copy_store_drop_unused(&snapshot.store);
	if (context->device->reaches_pageable_memory && holds_pageable_pointers())
		return "not replayed, as the GPU's memory may hold pointers to ordinary host "
		       "memory";
	if (!saves_all())
		want_reached_pieces(first);
	if (save_wanted(BEFORE, snapshot.store.device_room / SPARED_SHARE))
		return NULL;
	return saves_all() ? no_room_for_all : no_room;
}

/* Earlier steps may still be running, and if they write to such a piece, the proof fails. */
static bool save_late(void)
{
	bool is_saved = true;

	EACH_PIECE (piece)
		if (is_saved && piece->is_wanted)
			is_saved = (piece->copy[BEFORE] = copy_store_plan_unhashed(
					    &snapshot.store, piece->live, piece->size)) != NULL;
	return is_saved && copy_store_fill(&snapshot.store);
}

bool snapshot_extend(const struct step *step, bool takes_part)
{
	size_t old_count = snapshot.pieces.count;
	uint64_t old_serial = snapshot.last_serial;

	if (saves_all() && old_serial == memory_last_serial())
		return true;

	bool is_extended = !add_regions(false);
	if (is_extended && !saves_all()) {
		struct reach reach = reach_of_pieces();

		is_extended = reach_want_step(&reach, step) || takes_part;
	}
	is_extended = is_extended && save_late();
	EACH_PIECE (piece) {
		if (piece->is_wanted && !is_extended)
			piece->copy[BEFORE] = NULL;
		piece->is_wanted = false;
	}
	if (!is_extended) {
		copy_store_cancel(&snapshot.store);
		snapshot.pieces.count = old_count;
		snapshot.last_serial = old_serial;
	}
	return is_extended;
}

bool snapshot_needs_prompt_proof(void)
{
	return has_kind(REGION_MANAGED);
}

/* Another thread could undo a write to such memory before its hash is taken. */
static bool hashes_host_memory(void)
{
	return has_kind(REGION_MANAGED) || (snapshot.watches_host && has_kind(REGION_PINNED));
}

static bool other_threads_were_idle(void)
{
	return snapshot.others_time_ns >= 0 && snapshot.others_time_ns == threads_others_time_ns();
}

const char *snapshot_before_run(void)
{
	if (mirror_is_in_use() || hashes_host_memory())
		snapshot.others_time_ns = threads_others_time_ns();
	return mirror_before_run();
}

const char *snapshot_after_run(void)
{
	const char *why = mirror_after_run();

	return !why && mirror_is_in_use() && !other_threads_were_idle() ? other_thread : why;
}

static bool was_saved_late(const struct piece *piece)
{
	return piece->copy[BEFORE] && !piece->copy[BEFORE]->is_findable;
}

/* A late copy that is not what the piece first held is as good as none. */
static bool check_late_copies(void)
{
	bool has_any = false;

	list_jobs(was_saved_late);
	EACH_PIECE (piece) {
		if (was_saved_late(piece))
			job_of(piece)->from = piece->copy[BEFORE]->on_device;
		has_any |= was_saved_late(piece);
	}
	if (has_any && !run_jobs())
		return false;
	EACH_PIECE (piece) {
		if (piece->is_new)
			piece->hash[BEFORE] = job_of(piece)->result;
		else if (was_saved_late(piece) && piece->hash[BEFORE] != job_of(piece)->result)
			piece->copy[BEFORE] = NULL;
	}
	return true;
}

static const char *find_unsaved_changes(void)
{
	const char *why = NULL;

	EACH_PIECE (piece) {
		if (piece->hash[AFTER] == piece->hash[BEFORE] ||
		    (is_private(piece) && piece->copy[BEFORE]))
			continue;
		if (piece->kind == REGION_SHARED)
			return "not replayed, as shared memory changed meanwhile";
		if (!is_private(piece)) {
			why = "not replayed, as pinned or managed memory changed that had not been "
			      "saved";
			mirror_remember(piece->live);
			continue;
		}
		why = "not replayed, as memory changed that had not been saved";
		if (snapshot.missed_writes.count == MISSED_WRITES_MAX)
			snapshot.missed_writes.count = 0;
		(void)vector_push(&snapshot.missed_writes, piece->live);
	}
	return why;
}

const char *snapshot_seal(bool (*gpu_spared_host)(void))
{
	if (!hash_pieces(is_hashed))
		return gpu_failed;
	EACH_PIECE (piece)
		piece->hash[AFTER] = job_of(piece)->result;
	if (!check_late_copies())
		return gpu_failed;

	const char *why = find_unsaved_changes();
	bool reaches_host = (has_kind(REGION_PINNED) && !snapshot.watches_host) ||
			    snapshot.context->device->reaches_pageable_memory;

	if (!why && hashes_host_memory() && !other_threads_were_idle())
		why = other_thread;
	/* Once a launch call has returned, the host may have put back what the launch wrote. */
	if (!why && reaches_host && !gpu_spared_host())
		why = "not replayed, as it may have used pinned or ordinary host memory";
	if (why)
		return why;
	EACH_PIECE (piece) {
		piece->copy[AFTER] = piece->copy[BEFORE];
		piece->is_wanted = piece->hash[AFTER] != piece->hash[BEFORE];
	}
	return save_wanted(AFTER, 0) ? NULL : no_room;
}

static bool differs(const struct piece *piece, enum moment moment)
{
	return job_of(piece)->size && job_of(piece)->result != piece->hash[moment];
}

/* By their hashes, since a launch may write elsewhere when it is repeated. */
static bool put_back(bool (*is_chosen)(const struct piece *piece), enum moment moment)
{
	bool is_whole = hash_pieces(is_chosen);

	EACH_PIECE (piece)
		if (is_whole && differs(piece, moment))
			is_whole = piece->copy[moment] &&
				   copy_store_put_back(&snapshot.store, piece->copy[moment],
						       piece->live);
	return !api.cuStreamSynchronize(snapshot.context->stream) && is_whole;
}

bool snapshot_rewind(void)
{
	return put_back(is_private, BEFORE) && mirror_rewind();
}

static bool is_as_after_run(void)
{
	bool is_intact = hash_pieces(is_private);

	EACH_PIECE (piece)
		is_intact = is_intact && !differs(piece, AFTER);
	return is_intact;
}

bool snapshot_restore(void)
{
	/* What changed in managed memory is the replay's doing only if no thread has run. */
	bool takes_managed = has_kind(REGION_MANAGED) && other_threads_were_idle();

	return put_back(takes_managed ? is_ours_to_restore : is_private, AFTER) &&
	       is_as_after_run() && mirror_restore();
}

void snapshot_close(void)
{
	mirror_close();
	copy_store_close(&snapshot.store);
	if (snapshot.pieces.count)
		snapshot.closed_ns = clock_now_ns();
	snapshot.pieces.count = 0;
	snapshot.opening_count = 0;
	snapshot.last_serial = 0;
	snapshot.job_capacity = 0;
}

void snapshot_tick(void)
{
	if (!snapshot.pieces.count && snapshot.store.host_bytes &&
	    (clock_now_ns() - snapshot.closed_ns > IDLE_HOST_COPIES_NS ||
	     copy_store_is_over_host_limit(&snapshot.store)))
		snapshot_free_host_copies();
}

void snapshot_free_host_copies(void)
{
	copy_store_finish(&snapshot.store);
}
