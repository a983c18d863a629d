#include "agent/cuda/snapshot/reach.h"

/* Up to this much, saving everything costs less than one pass and leaves nothing to guess. */
#define SAVE_ALL_BYTES (8UL << 30)
/* How far past a pointer a launch is taken to write, when its whole allocation will not fit. */
#define NEAR_BYTES (256UL << 20)

/* Each takes in more than the one before. */
enum extent {
	EXTENT_PIECE,
	EXTENT_NEAR,
	EXTENT_ALLOCATION,
};

static bool is_candidate(const struct piece *piece)
{
	return piece->kind == REGION_PRIVATE && !piece->copy[BEFORE] && !piece->is_wanted;
}

static struct piece *first_ending_after(const struct reach *reach, CUdeviceptr address)
{
	struct piece *first = reach->pieces;

	for (size_t count = reach->piece_count; count;) {
		size_t half = count / 2;
		bool is_earlier = first[half].live + first[half].size <= address;

		first += is_earlier ? half + 1 : 0;
		count = is_earlier ? count - half - 1 : half;
	}
	return first;
}

static bool want_range(struct reach *reach, CUdeviceptr start, CUdeviceptr end, size_t most_bytes)
{
	struct piece *first = first_ending_after(reach, start);
	const struct piece *limit = reach->pieces + reach->piece_count;
	size_t bytes = 0;

	for (const struct piece *piece = first; piece < limit && piece->live < end; piece++)
		bytes += is_candidate(piece) ? piece->size : 0;
	if (bytes > most_bytes || MOMENTS * bytes > reach->room)
		return false;
	reach->room -= MOMENTS * bytes;
	for (struct piece *piece = first; piece < limit && piece->live < end; piece++)
		piece->is_wanted |= is_candidate(piece);
	return true;
}

bool reach_want_all(struct reach *reach)
{
	return want_range(reach, 0, UINT64_MAX, SAVE_ALL_BYTES);
}

bool reach_want_address(struct reach *reach, CUdeviceptr address)
{
	return want_range(reach, address, address + 1, SIZE_MAX);
}

static bool want_around(struct reach *reach, CUdeviceptr pointer, enum extent extent)
{
	const struct region *region = memory_find(reach->map, pointer);

	if (!region)
		return true;
	if (extent == EXTENT_PIECE)
		return reach_want_address(reach, pointer);

	CUdeviceptr end = region->start + region->size;
	if (extent == EXTENT_ALLOCATION)
		return MOMENTS * region->size > reach->opening_room ||
		       want_range(reach, region->start, end, SIZE_MAX);
	/* One array can span many mappings, where it never spans two allocations. */
	if (region->handle || pointer + NEAR_BYTES < end)
		end = pointer + NEAR_BYTES;
	return want_range(reach, pointer, end, SIZE_MAX);
}

/* A little of each array first, so that large inputs leave room for the outputs. */
bool reach_want_step(struct reach *reach, const struct step *step)
{
	bool fits = true;

	for (enum extent extent = EXTENT_PIECE; extent <= EXTENT_ALLOCATION; extent++) {
		for (const struct step *part = step_first_part(step); part < step_parts_end(step);
		     part++) {
			if (!part->kernel && part->to && extent == EXTENT_PIECE)
				fits &= want_range(reach, part->to, part->to + part->bytes,
						   SIZE_MAX);
			for (size_t i = 0; part->kernel && i < step_word_count(part); i++)
				fits &= want_around(reach, step_word(part, i), extent);
		}
	}
	return fits;
}
