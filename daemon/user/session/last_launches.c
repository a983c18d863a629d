#include "daemon/user/session/last_launches.h"

#include "proto/message.h"
#include "proto/support/macros.h"

struct last_launches {
	unsigned count;
	/* Of struct launch_record, in the order in which they came. */
	GQueue records;
	/* By process and function: a GQueue of its links in `records`. */
	GHashTable *links;
};

static void record_destroy(void *record)
{
	message_free(((struct launch_record *)record)->kernel);
	g_free(record);
}

struct last_launches *last_launches_create(unsigned count)
{
	struct last_launches *last = g_new0(struct last_launches, 1);

	last->count = count;
	last->links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
	return last;
}

void last_launches_destroy(struct last_launches *last)
{
	g_queue_clear_full(&last->records, record_destroy);
	g_hash_table_unref(last->links);
	g_free(last);
}

void last_launches_add(struct last_launches *last, const struct launch_record *record)
{
	void *key = GSIZE_TO_POINTER((size_t)record->kernel->process << 32 | record->function->id);
	GQueue *links = g_hash_table_lookup(last->links, key);
	struct launch_record *copy = g_memdup2(record, sizeof(*record));

	copy->kernel = message_copy(&record->kernel->base);
	for (size_t i = 0; i < COUNT_OF(record->shortfalls); i++)
		copy->shortfalls[i] = g_intern_string(record->shortfalls[i]);
	if (!links)
		g_hash_table_insert(last->links, key, links = g_queue_new());
	g_queue_push_tail(&last->records, copy);
	g_queue_push_tail(links, last->records.tail);
	if (links->length > last->count) {
		GList *oldest = g_queue_pop_head(links);

		record_destroy(oldest->data);
		g_queue_delete_link(&last->records, oldest);
	}
}

const GList *last_launches_list(const struct last_launches *last)
{
	return last->records.head;
}
