#include "client/output/timeline/iterations.h"

#include "proto/support/hash.h"

#define MARKERS_MAX 1024
#define ITERATIONS_MAX 4096
#define ITERATIONS_MIN 3
/* The first iteration often does more, as when an optimiser makes its state. */
#define REGULAR_SHARE 0.6
#define COVERED_SHARE 0.5

struct marker {
	/* Of uint64_t. */
	GArray *starts_ns;
	uint64_t count;
	/* These count launches. */
	uint64_t first_place;
	uint64_t last_place;
	uint64_t last_gap;
	/* Of the gaps that were the same as the one before: the latest, their number and their sum.
	 */
	uint64_t period;
	uint64_t regular_count;
	uint64_t regular_span;
};

static void marker_destroy(void *marker)
{
	g_array_unref(((struct marker *)marker)->starts_ns);
	g_free(marker);
}

static struct marker *find_or_add(struct iterations *iterations, const struct trace_site *site)
{
	uint64_t hash = hash_number(hash_number(HASH_START, site->record->function),
				    site->record->thread_count);

	for (size_t i = 0; i < site->record->n_grid; i++)
		hash = hash_number(hash, site->record->grid[i]);
	if (!iterations->markers)
		iterations->markers = g_hash_table_new_full(NULL, NULL, NULL, marker_destroy);

	struct marker *marker = g_hash_table_lookup(iterations->markers, GSIZE_TO_POINTER(hash));
	if (marker || g_hash_table_size(iterations->markers) == MARKERS_MAX)
		return marker;
	marker = g_new(struct marker, 1);
	*marker = (struct marker){ g_array_new(false, false, sizeof(uint64_t)),
				   .first_place = iterations->launch_count };
	g_hash_table_insert(iterations->markers, GSIZE_TO_POINTER(hash), marker);
	return marker;
}

void iterations_add(struct iterations *iterations, const struct trace_event *event)
{
	struct marker *marker = find_or_add(iterations, event->site);
	uint64_t place = iterations->launch_count++;

	iterations->end_ns = MAX(iterations->end_ns, event->start_ns + event->duration_ns);
	if (!marker)
		return;
	if (marker->count++) {
		uint64_t gap = place - marker->last_place;

		if (gap == marker->last_gap) {
			marker->period = gap;
			marker->regular_count++;
			marker->regular_span += gap;
		}
		marker->last_gap = gap;
	}
	marker->last_place = place;
	if (marker->starts_ns->len <= ITERATIONS_MAX)
		g_array_append_val(marker->starts_ns, event->start_ns);
}

static bool is_suitable(const struct iterations *iterations, const struct marker *marker)
{
	return marker->count >= ITERATIONS_MIN && marker->period > 1 &&
	       (double)marker->regular_count >= REGULAR_SHARE * (double)(marker->count - 2) &&
	       (double)(marker->regular_span + 2 * marker->period) >=
		       COVERED_SHARE * (double)iterations->launch_count;
}

static const struct marker *choose(const struct iterations *iterations)
{
	const struct marker *best = NULL;
	GHashTableIter all;
	struct marker *marker;

	g_hash_table_iter_init(&all, iterations->markers);
	while (g_hash_table_iter_next(&all, NULL, (void **)&marker))
		if (is_suitable(iterations, marker) &&
		    (!best || marker->period > best->period ||
		     (marker->period == best->period && marker->first_place < best->first_place)))
			best = marker;
	return best;
}

static void draw(const struct iterations *iterations, const struct marker *marker,
		 struct event_writer *writer, uint32_t pid)
{
	const struct place place = event_add_thread(writer, pid, "Iterations", 0);
	const uint64_t *starts_ns = (uint64_t *)marker->starts_ns->data;
	guint count = marker->starts_ns->len;
	/* Otherwise other work follows the last, whose end is then unknown. */
	bool has_end = marker->count == count &&
		       iterations->launch_count - marker->last_place <= marker->period;

	for (guint i = 0; i < count - !has_end; i++) {
		g_autofree char *name = g_strdup_printf("Iteration %u", i + 1);

		event_begin(writer, 'X', "iteration", name, place, starts_ns[i]);
		event_microseconds(writer, "dur",
				   (i + 1 < count ? starts_ns[i + 1] : iterations->end_ns) -
					   starts_ns[i]);
		event_end(writer);
	}
}

void iterations_end(struct iterations *iterations, struct event_writer *writer, uint32_t pid)
{
	const struct marker *marker = iterations->markers ? choose(iterations) : NULL;

	if (marker)
		draw(iterations, marker, writer, pid);
	g_clear_pointer(&iterations->markers, g_hash_table_unref);
}
