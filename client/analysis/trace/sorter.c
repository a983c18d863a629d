#include "client/analysis/trace/sorter.h"

#include <string.h>

#include "client/analysis/trace/scratch.h"

#define STEP_MAX_BYTES 10
#define STORED_MAX_BYTES ((2 + SORTER_TAG_COUNT) * (size_t)STEP_MAX_BYTES)
#define RUN_BUFFER_BYTES 4096

/* Each number of an interval is stored as its difference from that of the one before. */
struct run {
	struct tagged_interval head;
	uint64_t next_offset;
	uint64_t end_offset;
	size_t used;
	size_t filled;
	uint8_t buffer[RUN_BUFFER_BYTES];
};

struct sorter {
	size_t run_length;
	GArray *held;
	size_t next_held;
	bool is_reading;
	struct scratch file;
	/* While reading, a heap of those that have intervals left. */
	GPtrArray *runs;
};

struct sorter *sorter_create(size_t run_length)
{
	struct sorter *sorter = g_new(struct sorter, 1);

	*sorter = (struct sorter){
		.run_length = run_length,
		.held = g_array_new(false, false, sizeof(struct tagged_interval)),
		.runs = g_ptr_array_new_with_free_func(g_free),
	};
	scratch_init(&sorter->file);
	return sorter;
}

void sorter_destroy(struct sorter *sorter)
{
	scratch_finish(&sorter->file);
	g_array_unref(sorter->held);
	g_ptr_array_unref(sorter->runs);
	g_free(sorter);
}

static bool precedes(const struct tagged_interval *a, const struct tagged_interval *b)
{
	return a->start_ns != b->start_ns ? a->start_ns < b->start_ns
					  : a->duration_ns > b->duration_ns;
}

/* Joins two sorted neighbours. What is in its place already is not moved. */
static void merge(struct tagged_interval *first, struct tagged_interval *middle,
		  const struct tagged_interval *end, struct tagged_interval *spare)
{
	struct tagged_interval *out = middle;

	while (out > first && precedes(middle, out - 1))
		out--;

	const struct tagged_interval *spare_end = spare + (middle - out);
	memcpy(spare, out, (middle - out) * sizeof(*out));
	while (spare < spare_end)
		*out++ = middle < end && precedes(middle, spare) ? *middle++ : *spare++;
}

/* Not qsort(), which gains nothing from a trace being nearly in order. */
static void sort_held(struct sorter *sorter)
{
	struct tagged_interval *held = (void *)sorter->held->data;
	size_t count = sorter->held->len;
	struct tagged_interval *spare = g_new(struct tagged_interval, count);

	for (size_t width = 1; width < count; width *= 2)
		for (size_t at = 0; at + width < count; at += 2 * width)
			merge(held + at, held + at + width, held + MIN(at + 2 * width, count),
			      spare);
	g_free(spare);
}

/* As protobuf's sint64. */
static uint8_t *put_step(uint8_t *at, uint64_t step)
{
	uint64_t folded = step << 1 ^ -(step >> 63);

	for (; folded >= 0x80; folded >>= 7)
		*at++ = folded | 0x80;
	*at++ = folded;
	return at;
}

static uint64_t take_step(struct run *run)
{
	uint64_t folded = 0;

	for (unsigned shift = 0; shift < 64 && run->used < run->filled; shift += 7) {
		uint8_t byte = run->buffer[run->used++];

		folded |= (uint64_t)(byte & 0x7F) << shift;
		if (byte < 0x80)
			break;
	}
	return folded >> 1 ^ -(folded & 1);
}

static void spill(struct sorter *sorter)
{
	struct run *run = g_new0(struct run, 1);
	const struct tagged_interval *before = &run->head;

	sort_held(sorter);
	run->next_offset = sorter->file.size;
	for (guint i = 0; i < sorter->held->len; i++) {
		const struct tagged_interval *interval =
			&g_array_index(sorter->held, struct tagged_interval, i);
		uint8_t stored[STORED_MAX_BYTES], *at = stored;

		at = put_step(at, interval->start_ns - before->start_ns);
		at = put_step(at, interval->duration_ns - before->duration_ns);
		for (size_t tag = 0; tag < SORTER_TAG_COUNT; tag++)
			at = put_step(at, interval->tags[tag] - before->tags[tag]);
		scratch_append(&sorter->file, stored, at - stored);
		before = interval;
	}
	run->end_offset = sorter->file.size;
	g_ptr_array_add(sorter->runs, run);
	g_array_set_size(sorter->held, 0);
}

void sorter_add(struct sorter *sorter, const struct tagged_interval *interval)
{
	if (sorter->held->len == sorter->run_length)
		spill(sorter);
	g_array_append_vals(sorter->held, interval, 1);
}

/* Moves the head on. False at the end of the run. */
static bool advance(struct sorter *sorter, struct run *run)
{
	size_t left = run->filled - run->used;

	if (left < STORED_MAX_BYTES && run->next_offset < run->end_offset) {
		size_t size = MIN(sizeof(run->buffer) - left, run->end_offset - run->next_offset);

		memmove(run->buffer, run->buffer + run->used, left);
		if (!scratch_read(&sorter->file, run->next_offset, run->buffer + left, size))
			return false;
		run->next_offset += size;
		run->used = 0;
		run->filled = left + size;
	}
	if (run->used == run->filled)
		return false;
	run->head.start_ns += take_step(run);
	run->head.duration_ns += take_step(run);
	for (size_t tag = 0; tag < SORTER_TAG_COUNT; tag++)
		run->head.tags[tag] += take_step(run);
	return true;
}

static bool is_sooner(const struct run *a, const struct run *b)
{
	return precedes(&a->head, &b->head) ||
	       (!precedes(&b->head, &a->head) && a->end_offset < b->end_offset);
}

static void sift_down(GPtrArray *heap, size_t at)
{
	void **runs = heap->pdata;

	for (size_t child; (child = 2 * at + 1) < heap->len; at = child) {
		void *parent = runs[at];

		child += child + 1 < heap->len && is_sooner(runs[child + 1], runs[child]);
		if (!is_sooner(runs[child], parent))
			break;
		runs[at] = runs[child];
		runs[child] = parent;
	}
}

static void begin_reading(struct sorter *sorter)
{
	sorter->is_reading = true;
	if (!sorter->runs->len) {
		sort_held(sorter);
		return;
	}
	spill(sorter);
	for (size_t i = sorter->runs->len; i-- > 0;) {
		advance(sorter, sorter->runs->pdata[i]);
		sift_down(sorter->runs, i);
	}
}

bool sorter_next(struct sorter *sorter, struct tagged_interval *interval)
{
	if (!sorter->is_reading)
		begin_reading(sorter);
	if (sorter->next_held < sorter->held->len) {
		*interval =
			g_array_index(sorter->held, struct tagged_interval, sorter->next_held++);
		return true;
	}
	if (!sorter->runs->len || sorter->file.error)
		return false;

	struct run *soonest = sorter->runs->pdata[0];
	*interval = soonest->head;
	if (!advance(sorter, soonest))
		g_ptr_array_remove_index_fast(sorter->runs, 0);
	sift_down(sorter->runs, 0);
	return true;
}

bool sorter_check(const struct sorter *sorter, GError **error)
{
	return scratch_check(&sorter->file, error);
}
