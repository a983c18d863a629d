#include "client/output/timeline/allocated.h"

#define CONTEXTS_MAX 65536

static const struct {
	const char *event_name, *counter_name;
} kinds[MEMORY_KIND_COUNT] = {
	{ "device memory", "Device memory allocated" },
	{ "managed memory", "Managed memory allocated" },
	{ "pinned memory", "Pinned memory allocated" },
};

struct context_share {
	double bytes[MEMORY_KIND_COUNT];
	/* Its memory is gone then, so a release that is reported later changes nothing. */
	bool has_ended;
};

static void change(struct allocated *allocated, size_t kind, double bytes,
		   struct event_writer *writer, uint32_t pid, uint64_t time_ns)
{
	if (bytes == 0)
		return;
	allocated->bytes[kind] += bytes;
	event_begin(writer, 'C', "memory", kinds[kind].counter_name, (struct place){ pid, pid },
		    time_ns);
	event_begin_args(writer);
	json_number(&writer->json, "net bytes", allocated->bytes[kind]);
	event_end(writer);
}

/* NULL for memory of no context. */
static struct context_share *share_of(struct allocated *allocated, const struct trace_event *event)
{
	void *key = GSIZE_TO_POINTER(event->site->record->context);

	if (!allocated->contexts)
		allocated->contexts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (key && !g_hash_table_contains(allocated->contexts, key) &&
	    g_hash_table_size(allocated->contexts) < CONTEXTS_MAX)
		g_hash_table_insert(allocated->contexts, key, g_new0(struct context_share, 1));
	return g_hash_table_lookup(allocated->contexts, key);
}

void allocated_add(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
		   const struct trace_event *event)
{
	struct context_share *share = share_of(allocated, event);
	bool is_release = event->site->record->kind == ACU__TRACE_KIND__TRACE_RELEASE;
	double bytes = is_release ? -(double)event->byte_count : (double)event->byte_count;

	if (share && share->has_ended && is_release)
		return;
	for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		if (!g_str_equal(event->site->name, kinds[kind].event_name))
			continue;
		change(allocated, kind, bytes, writer, pid, event->start_ns);
		if (share) {
			share->bytes[kind] += bytes;
			share->has_ended = false;
		}
	}
}

void allocated_end_context(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
			   const struct trace_event *event)
{
	struct context_share *share = share_of(allocated, event);

	if (!share)
		return;
	for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++)
		change(allocated, kind, -MAX(share->bytes[kind], 0), writer, pid, event->start_ns);
	*share = (struct context_share){ .has_ended = true };
}

void allocated_restart(struct allocated *allocated, struct event_writer *writer, uint32_t pid,
		       uint64_t time_ns)
{
	for (size_t kind = 0; kind < MEMORY_KIND_COUNT; kind++)
		change(allocated, kind, -allocated->bytes[kind], writer, pid, time_ns);
	allocated_finish(allocated);
}

void allocated_finish(struct allocated *allocated)
{
	g_clear_pointer(&allocated->contexts, g_hash_table_unref);
}
