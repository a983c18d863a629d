#include "daemon/user/session/last_launches.h"

#include "proto/message.h"
#include "proto/support/macros.h"

struct held {
	struct launch_record record;
	uint64_t order;
};

struct last_launches {
	unsigned count;
	uint64_t next_order;
	/* Of GQueue of struct held, by process and function. */
	GHashTable *queues;
};

static void held_destroy(void *held)
{
	message_free(((struct held *)held)->record.kernel);
	g_free(held);
}

static void queue_destroy(void *queue)
{
	g_queue_free_full(queue, held_destroy);
}

struct last_launches *last_launches_create(unsigned count)
{
	struct last_launches *last = g_new(struct last_launches, 1);

	*last = (struct last_launches){ count, .queues = g_hash_table_new_full(NULL, NULL, NULL,
									       queue_destroy) };
	return last;
}

void last_launches_destroy(struct last_launches *last)
{
	g_hash_table_unref(last->queues);
	g_free(last);
}

void last_launches_add(struct last_launches *last, const struct launch_record *record)
{
	void *key = GSIZE_TO_POINTER((size_t)record->kernel->process << 32 | record->function->id);
	GQueue *queue = g_hash_table_lookup(last->queues, key);
	struct held *held = g_new(struct held, 1);

	*held = (struct held){ *record, last->next_order++ };
	held->record.kernel = message_copy(&record->kernel->base);
	for (size_t i = 0; i < COUNT_OF(record->shortfalls); i++)
		held->record.shortfalls[i] = g_intern_string(record->shortfalls[i]);
	if (!queue)
		g_hash_table_insert(last->queues, key, queue = g_queue_new());
	g_queue_push_tail(queue, held);
	if (queue->length > last->count)
		held_destroy(g_queue_pop_head(queue));
}

static int compare_order(const void *left, const void *right)
{
	uint64_t a = (*(struct held *const *)left)->order,
		 b = (*(struct held *const *)right)->order;

	return (a > b) - (a < b);
}

static void add_queue(void *key, void *queue, void *list)
{
	(void)key;
	for (const GList *link = ((GQueue *)queue)->head; link; link = link->next)
		g_ptr_array_add(list, link->data);
}

GPtrArray *last_launches_list(struct last_launches *last)
{
	GPtrArray *list = g_ptr_array_new();

	g_hash_table_foreach(last->queues, add_queue, list);
	g_ptr_array_sort(list, compare_order);
	return list;
}
