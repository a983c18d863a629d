#include "client/analysis/trace/busy_time.h"

#include "client/analysis/trace/sorter.h"

#define COLLECTION_OFF_NAME "collection was off"

/* Of one process. While concluding, `start_ns` moves past each of its pauses. */
struct extent {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct busy_time {
	/* Of struct extent, by process. */
	GHashTable *extents;
	/* Tagged with a resource, and with the address of an extent. */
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
		.extents = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.work = sorter_create(SORTER_RUN_LENGTH),
		.pauses = sorter_create(SORTER_RUN_LENGTH),
		.busy = g_array_new(false, true, sizeof(struct coverage)),
	};
	return busy_time;
}

void busy_time_destroy(struct busy_time *busy_time)
{
	g_hash_table_unref(busy_time->extents);
	sorter_destroy(busy_time->work);
	sorter_destroy(busy_time->pauses);
	g_array_unref(busy_time->busy);
	g_free(busy_time);
}

void busy_time_add(struct busy_time *busy_time, const struct trace_event *event, uint32_t resource)
{
	const struct trace_site *site = event->site;
	struct extent *extent = g_hash_table_lookup(busy_time->extents, site->process);

	if (!extent) {
		extent = g_memdup2(&(struct extent){ UINT64_MAX, 0 }, sizeof(*extent));
		g_hash_table_insert(busy_time->extents, (void *)site->process, extent);
	}
	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP &&
	    g_str_equal(site->name, COLLECTION_OFF_NAME)) {
		sorter_add(busy_time->pauses,
			   &(struct tagged_interval){ event->start_ns,
						      event->duration_ns,
						      { GPOINTER_TO_SIZE(extent) } });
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
	g_autoptr(GList) extents = g_hash_table_get_values(busy_time->extents);
	GArray *busy = busy_time->busy;
	struct tagged_interval next;

	while (sorter_next(busy_time->pauses, &next)) {
		struct extent *extent = GSIZE_TO_POINTER(*next.tags);

		add_wall_time(busy_time, extent->start_ns, MIN(next.start_ns, extent->end_ns));
		extent->start_ns = MAX(extent->start_ns, next.start_ns + next.duration_ns);
	}
	for (const GList *link = extents; link; link = link->next) {
		const struct extent *extent = link->data;

		add_wall_time(busy_time, extent->start_ns, extent->end_ns);
	}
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
