#include "client/output/trace/summary.h"

/* What one batch has of a site. */
struct share {
	struct trace_table *table;
	struct durations durations;
};

static struct trace_table *add_table(struct trace_summary *summary, struct trace_table table)
{
	struct trace_table *copy = g_memdup2(&table, sizeof(table));

	copy->number = summary->tables->len;
	g_ptr_array_add(summary->tables, copy);
	return copy;
}

static struct trace_table *find_device(struct trace_summary *summary, const struct trace_site *site)
{
	const Acu__Device *device = site->device;
	struct trace_table *table = g_hash_table_lookup(summary->by_record, device);

	if (table)
		return table;

	const char *host = trace_site_host(site);
	g_autofree char *identity =
		g_strdup_printf("%u %s %s %s", device->index, host, device->uuid, device->name);
	table = g_hash_table_lookup(summary->by_identity, identity);
	if (!table) {
		table = add_table(summary, (struct trace_table){ TRACE_CATEGORY_DEVICE, device,
								 .host = host });
		g_hash_table_insert(summary->by_identity, g_steal_pointer(&identity), table);
	}
	g_hash_table_insert(summary->by_record, (void *)device, table);
	return table;
}

static struct trace_table *find_table(struct trace_summary *summary, const struct trace_site *site)
{
	enum trace_category category = trace_category_of(site->record->kind);

	if (category == TRACE_CATEGORY_NONE ||
	    event_filter_hides_polling(&summary->page->filter, site))
		return NULL;
	return category == TRACE_CATEGORY_DEVICE ? find_device(summary, site)
						 : summary->tables->pdata[category];
}

/* The key is the kind, then the domain and the name, each with its NUL. */
static void add_share(struct trace_summary *summary, const struct trace_site *site,
		      const struct share *share, GString *key)
{
	g_string_append_c(g_string_truncate(key, 0), (char)site->record->kind);
	g_string_append_c(g_string_append(key, site->record->domain), '\0');
	g_string_append(key, site->name);
	duration_totals_add(summary->totals, share->table->number, key->str, key->len + 1,
			    &share->durations);
}

static void add_batch(struct trace_summary *summary, const struct trace_batch *batch)
{
	struct share *shares = g_new0(struct share, batch->site_count);
	g_autoptr(GString) key = g_string_new(NULL);

	for (size_t i = 0; i < batch->event_count; i++) {
		const struct trace_event *event = &batch->events[i];
		struct share *share = &shares[event->site - batch->sites];

		if (!share->table)
			share->table = find_table(summary, event->site);

		struct trace_table *table = share->table;
		busy_time_add(summary->busy_time, event,
			      table && table->category != TRACE_CATEGORY_RANGES ? table->number
										: RESOURCE_NONE);
		if (table)
			table->event_count++;
		if (trace_page_admits(summary->page, event) && table)
			durations_add(&share->durations, event->duration_ns, event->byte_count);
	}
	for (size_t i = 0; i < batch->site_count; i++)
		if (shares[i].durations.count)
			add_share(summary, &batch->sites[i], &shares[i], key);
	g_free(shares);
}

static void count_row(const struct total *total, void *owner)
{
	struct trace_summary *summary = owner;
	struct trace_table *table = summary->tables->pdata[total->group];

	table->row_count++;
	highlight_add(&summary->page->highlight[table->category], total->durations.total_ns);
}

bool trace_summary_make(struct trace_summary *summary, struct trace_page *page, GError **error)
{
	struct trace_batch batch;

	*summary = (struct trace_summary){
		.page = page,
		.tables = g_ptr_array_new_with_free_func(g_free),
		.by_record = g_hash_table_new(NULL, NULL),
		.by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.totals = duration_totals_create(DURATION_TOTALS_HELD_BYTES),
		.busy_time = busy_time_create(),
	};
	add_table(summary, (struct trace_table){ .category = TRACE_CATEGORY_HOST });
	add_table(summary, (struct trace_table){ .category = TRACE_CATEGORY_RANGES });
	while (trace_reader_next(page->reader, &batch))
		add_batch(summary, &batch);
	duration_totals_conclude(summary->totals, count_row, summary);
	trace_page_conclude_highlight(page);
	return busy_time_conclude(summary->busy_time, error) &&
	       duration_totals_check(summary->totals, error);
}

void trace_summary_finish(struct trace_summary *summary)
{
	g_ptr_array_unref(summary->tables);
	g_hash_table_unref(summary->by_record);
	g_hash_table_unref(summary->by_identity);
	duration_totals_destroy(summary->totals);
	busy_time_destroy(summary->busy_time);
}

bool trace_summary_next(struct trace_summary *summary, struct trace_row *row)
{
	const struct total *total = duration_totals_next(summary->totals);

	if (!total)
		return false;

	const char *domain = total->key + 1;
	*row = (struct trace_row){ summary->tables->pdata[total->group],
				   (Acu__TraceKind)*total->key, domain, domain + strlen(domain) + 1,
				   &total->durations };
	return true;
}
