#include "client/analysis/trace/busy_time.h"

#include "client/analysis/trace/sorter.h"

#define COLLECTION_OFF_NAME "collection was off"

/* Of one process. While concluding, `start_ns` moves past each of its pauses. */
struct extent {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct busy_time {
	/* Of struct extent, and each one's index by its process. */
	GArray *extents;
	GHashTable *extent_indices;
	const Acu__Process *last_process;
	size_t last_index;
	/* Tagged with a resource, and with an extent's index. */
	struct sorter *work;
	struct sorter *pauses;
	struct coverage wall;
	/* Of struct coverage, by resource. */
	GArray *busy;
};

struct busy_time *busy_time_create(void)
{
	struct busy_time *busy_time = g_new(struct busy_time, 1);

	*busy_time = (struct busy_time){
		.extents = g_array_new(false, false, sizeof(struct extent)),
		.extent_indices = g_hash_table_new(NULL, NULL),
		.work = sorter_create(SORTER_RUN_LENGTH),
		.pauses = sorter_create(SORTER_RUN_LENGTH),
		.busy = g_array_new(false, true, sizeof(struct coverage)),
	};
	return busy_time;
}

void busy_time_destroy(struct busy_time *busy_time)
{
	g_array_unref(busy_time->extents);
	g_hash_table_unref(busy_time->extent_indices);
	sorter_destroy(busy_time->work);
	sorter_destroy(busy_time->pauses);
	g_array_unref(busy_time->busy);
	g_free(busy_time);
}

static size_t find_extent(struct busy_time *busy_time, const Acu__Process *process)
{
	void *index;

	if (process == busy_time->last_process)
		return busy_time->last_index;
	if (!g_hash_table_lookup_extended(busy_time->extent_indices, process, NULL, &index)) {
		const struct extent empty = { UINT64_MAX, 0 };

		index = GUINT_TO_POINTER(busy_time->extents->len);
		g_hash_table_insert(busy_time->extent_indices, (void *)process, index);
		g_array_append_val(busy_time->extents, empty);
	}
	busy_time->last_process = process;
	return busy_time->last_index = GPOINTER_TO_SIZE(index);
}

void busy_time_add(struct busy_time *busy_time, const struct trace_event *event, uint32_t resource)
{
	const struct trace_site *site = event->site;
	size_t index = find_extent(busy_time, site->process);
	struct extent *extent = &g_array_index(busy_time->extents, struct extent, index);

	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP &&
	    g_str_equal(site->name, COLLECTION_OFF_NAME)) {
		sorter_add(busy_time->pauses, &(struct tagged_interval){ event->start_ns,
									 event->duration_ns,
									 { index } });
		return;
	}
	extent->start_ns = MIN(extent->start_ns, event->start_ns);
	extent->end_ns = MAX(extent->end_ns, event->start_ns + event->duration_ns);
	if (resource != RESOURCE_NONE)
		sorter_add(busy_time->work, &(struct tagged_interval){ event->start_ns,
								       event->duration_ns,
								       { resource } });
}

static void add_wall_time(struct busy_time *busy_time, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns < end_ns)
		sorter_add(busy_time->work, &(struct tagged_interval){ start_ns,
								       end_ns - start_ns,
								       { RESOURCE_NONE } });
}

bool busy_time_conclude(struct busy_time *busy_time, GError **error)
{
	struct extent *extents = (struct extent *)busy_time->extents->data;
	GArray *busy = busy_time->busy;
	struct tagged_interval next;

	while (sorter_next(busy_time->pauses, &next)) {
		struct extent *extent = &extents[*next.tags];

		add_wall_time(busy_time, extent->start_ns, MIN(next.start_ns, extent->end_ns));
		extent->start_ns = MAX(extent->start_ns, next.start_ns + next.duration_ns);
	}
	for (guint i = 0; i < busy_time->extents->len; i++)
		add_wall_time(busy_time, extents[i].start_ns, extents[i].end_ns);

	while (sorter_next(busy_time->work, &next)) {
		coverage_add(&busy_time->wall, next.start_ns, next.duration_ns);
		if (*next.tags == RESOURCE_NONE)
			continue;
		if (*next.tags >= busy->len)
			g_array_set_size(busy, *next.tags + 1);
		coverage_add(&g_array_index(busy, struct coverage, *next.tags), next.start_ns,
			     next.duration_ns);
	}
	return sorter_check(busy_time->pauses, error) && sorter_check(busy_time->work, error);
}

uint64_t busy_time_wall_ns(const struct busy_time *busy_time)
{
	return busy_time->wall.covered_ns;
}

uint64_t busy_time_busy_ns(const struct busy_time *busy_time, uint32_t resource)
{
	return resource < busy_time->busy->len
		       ? g_array_index(busy_time->busy, struct coverage, resource).covered_ns
		       : 0;
}
