#include "client/analysis/trace/busy_time.h"

#include "client/analysis/trace/coverage.h"
#include "client/analysis/trace/sorter.h"

#define COLLECTION_OFF_NAME "collection was off"

/* Of one process. While concluding, `start_ns` moves past each of its pauses. */
struct extent {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct occupation {
	/* Of struct extent, and each one's index by its process. */
	GArray *extents;
	GHashTable *extent_indices;
	const Acu__Process *last_process;
	size_t last_index;
	/* Tagged with an occupant, and with an extent's index. */
	struct sorter *work;
	struct sorter *pauses;
	struct coverage wall;
	/* Of struct coverage, by occupant. */
	GArray *busy;
};

struct occupation *occupation_create(void)
{
	struct occupation *occupation = g_new(struct occupation, 1);

	*occupation = (struct occupation){
		.extents = g_array_new(false, false, sizeof(struct extent)),
		.extent_indices = g_hash_table_new(NULL, NULL),
		.work = sorter_create(SORTER_RUN_LENGTH),
		.pauses = sorter_create(SORTER_RUN_LENGTH),
		.busy = g_array_new(false, true, sizeof(struct coverage)),
	};
	return occupation;
}

void occupation_destroy(struct occupation *occupation)
{
	g_array_unref(occupation->extents);
	g_hash_table_unref(occupation->extent_indices);
	sorter_destroy(occupation->work);
	sorter_destroy(occupation->pauses);
	g_array_unref(occupation->busy);
	g_free(occupation);
}

static size_t find_extent(struct occupation *occupation, const Acu__Process *process)
{
	void *index;

	if (process == occupation->last_process)
		return occupation->last_index;
	if (!g_hash_table_lookup_extended(occupation->extent_indices, process, NULL, &index)) {
		const struct extent empty = { UINT64_MAX, 0 };

		index = GUINT_TO_POINTER(occupation->extents->len);
		g_hash_table_insert(occupation->extent_indices, (void *)process, index);
		g_array_append_val(occupation->extents, empty);
	}
	occupation->last_process = process;
	return occupation->last_index = GPOINTER_TO_SIZE(index);
}

void occupation_add(struct occupation *occupation, const struct trace_event *event,
		    uint32_t occupant)
{
	const struct trace_site *site = event->site;
	size_t index = find_extent(occupation, site->process);
	struct extent *extent = &g_array_index(occupation->extents, struct extent, index);

	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP &&
	    g_str_equal(site->name, COLLECTION_OFF_NAME)) {
		sorter_add(occupation->pauses, &(struct tagged_interval){ event->start_ns,
									  event->duration_ns,
									  { index } });
		return;
	}
	extent->start_ns = MIN(extent->start_ns, event->start_ns);
	extent->end_ns = MAX(extent->end_ns, event->start_ns + event->duration_ns);
	if (occupant != OCCUPANT_NONE)
		sorter_add(occupation->work, &(struct tagged_interval){ event->start_ns,
									event->duration_ns,
									{ occupant } });
}

static void add_wall_time(struct occupation *occupation, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns < end_ns)
		sorter_add(occupation->work, &(struct tagged_interval){ start_ns,
									end_ns - start_ns,
									{ OCCUPANT_NONE } });
}

bool occupation_conclude(struct occupation *occupation, GError **error)
{
	struct extent *extents = (struct extent *)occupation->extents->data;
	GArray *busy = occupation->busy;
	struct tagged_interval next;

	while (sorter_next(occupation->pauses, &next)) {
		struct extent *extent = &extents[*next.tags];

		add_wall_time(occupation, extent->start_ns, MIN(next.start_ns, extent->end_ns));
		extent->start_ns = MAX(extent->start_ns, next.start_ns + next.duration_ns);
	}
	for (guint i = 0; i < occupation->extents->len; i++)
		add_wall_time(occupation, extents[i].start_ns, extents[i].end_ns);

	while (sorter_next(occupation->work, &next)) {
		coverage_add(&occupation->wall, next.start_ns, next.duration_ns);
		if (*next.tags == OCCUPANT_NONE)
			continue;
		if (*next.tags >= busy->len)
			g_array_set_size(busy, *next.tags + 1);
		coverage_add(&g_array_index(busy, struct coverage, *next.tags), next.start_ns,
			     next.duration_ns);
	}
	return sorter_check(occupation->pauses, error) && sorter_check(occupation->work, error);
}

uint64_t occupation_wall_ns(const struct occupation *occupation)
{
	return occupation->wall.covered_ns;
}

uint64_t occupation_busy_ns(const struct occupation *occupation, uint32_t occupant)
{
	return occupant < occupation->busy->len
		       ? g_array_index(occupation->busy, struct coverage, occupant).covered_ns
		       : 0;
}
