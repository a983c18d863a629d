#include "client/analysis/trace/trace_order.h"

#include <errno.h>

#include "client/analysis/trace/scratch.h"
#include "client/analysis/trace/sorter.h"
#include "proto/message.h"

/* What a held site costs beside two copies of its bytes. */
#define SITE_OVERHEAD_BYTES 400
#define NO_PLACE UINT64_MAX

/* A site's place is twice its index among those held, or twice its offset in the file, plus 1. */
enum tag {
	TAG_PLACE,
	TAG_CORRELATION,
	TAG_BYTE_COUNT
};

/* Its packed record follows. The pointers that outlive the batch are kept as they are. */
struct flat_site {
	struct trace_site joined;
	size_t record_bytes;
};

struct trace_order {
	struct sorter *sorter;
	size_t site_bytes_left;
	/* Of struct trace_site, and their indices by the GBytes of their flat form. */
	GPtrArray *sites;
	GHashTable *indices;
	struct scratch site_file;
	struct trace_site *loaded;
};

static void site_destroy(void *data)
{
	struct trace_site *site = data;

	message_free((void *)site->record);
	g_free(site);
}

struct trace_order *trace_order_create(size_t run_length, size_t site_bytes)
{
	struct trace_order *order = g_new(struct trace_order, 1);

	*order = (struct trace_order){
		.sorter = sorter_create(run_length),
		.site_bytes_left = site_bytes,
		.sites = g_ptr_array_new_with_free_func(site_destroy),
		.indices = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						 (GDestroyNotify)g_bytes_unref, NULL),
	};
	scratch_init(&order->site_file);
	return order;
}

void trace_order_destroy(struct trace_order *order)
{
	sorter_destroy(order->sorter);
	g_ptr_array_unref(order->sites);
	g_hash_table_unref(order->indices);
	scratch_finish(&order->site_file);
	g_clear_pointer(&order->loaded, site_destroy);
	g_free(order);
}

static GBytes *flatten(const struct trace_site *site)
{
	size_t size = acu__trace_site__get_packed_size(site->record);
	struct flat_site *flat = g_malloc(sizeof(*flat) + size);

	*flat = (struct flat_site){ *site, size };
	flat->joined.record = NULL;
	flat->joined.name = NULL;
	acu__trace_site__pack(site->record, (uint8_t *)(flat + 1));
	return g_bytes_new_take(flat, sizeof(*flat) + size);
}

/* NULL without memory. */
static struct trace_site *revive(const struct flat_site *flat)
{
	Acu__TraceSite *record =
		acu__trace_site__unpack(NULL, flat->record_bytes, (const uint8_t *)(flat + 1));

	if (!record)
		return NULL;

	struct trace_site *site = g_memdup2(&flat->joined, sizeof(*site));
	site->record = record;
	site->name = site->function ? site->function->demangled : record->name;
	return site;
}

static uint64_t keep_site(struct trace_order *order, const struct trace_site *site)
{
	g_autoptr(GBytes) bytes = flatten(site);
	size_t size;
	const struct flat_site *flat = g_bytes_get_data(bytes, &size);
	size_t cost = 2 * size + SITE_OVERHEAD_BYTES;
	struct trace_site *held;
	void *index;

	if (g_hash_table_lookup_extended(order->indices, bytes, NULL, &index))
		return 2 * GPOINTER_TO_SIZE(index);
	if (cost > order->site_bytes_left || !(held = revive(flat))) {
		uint64_t offset = order->site_file.size;

		scratch_append(&order->site_file, flat, size);
		return 2 * offset + 1;
	}
	order->site_bytes_left -= cost;
	g_hash_table_insert(order->indices, g_bytes_ref(bytes),
			    GUINT_TO_POINTER(order->sites->len));
	g_ptr_array_add(order->sites, held);
	return 2 * (uint64_t)(order->sites->len - 1);
}

void trace_order_add(struct trace_order *order, const struct trace_batch *batch)
{
	uint64_t *places = g_new(uint64_t, batch->site_count);

	for (size_t i = 0; i < batch->site_count; i++)
		places[i] = NO_PLACE;
	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];
		uint64_t *place = &places[event->site - batch->sites];

		if (*place == NO_PLACE)
			*place = keep_site(order, event->site);
		sorter_add(order->sorter,
			   &(struct tagged_interval){ event->start_ns,
						      event->duration_ns,
						      { [TAG_PLACE] = *place,
							[TAG_CORRELATION] = event->correlation,
							[TAG_BYTE_COUNT] = event->byte_count } });
	}
	g_free(places);
}

static const struct trace_site *load_site(struct trace_order *order, uint64_t offset)
{
	struct flat_site head;

	g_clear_pointer(&order->loaded, site_destroy);
	if (!scratch_read(&order->site_file, offset, &head, sizeof(head)))
		return NULL;

	g_autofree struct flat_site *flat = g_malloc(sizeof(head) + head.record_bytes);
	if (scratch_read(&order->site_file, offset, flat, sizeof(head) + head.record_bytes) &&
	    !(order->loaded = revive(flat)))
		order->site_file.error = ENOMEM;
	return order->loaded;
}

bool trace_order_next(struct trace_order *order, struct trace_event *event)
{
	struct tagged_interval interval;

	if (!sorter_next(order->sorter, &interval))
		return false;

	uint64_t place = interval.tags[TAG_PLACE];
	*event = (struct trace_event){
		place % 2 ? load_site(order, place / 2) : order->sites->pdata[place / 2],
		interval.start_ns,
		interval.duration_ns,
		interval.tags[TAG_CORRELATION],
		interval.tags[TAG_BYTE_COUNT],
	};
	return event->site != NULL;
}

bool trace_order_check(const struct trace_order *order, GError **error)
{
	return sorter_check(order->sorter, error) && scratch_check(&order->site_file, error);
}
