#include "client/report/trace_reader.h"

#include <inttypes.h>

#include "client/base/notice.h"

static void trace_report_destroy(void *data)
{
	struct trace_report *report = data;

	report_close(report->report);
	g_free(report);
}

struct trace_reader *trace_reader_create(const struct report_source *sources, size_t count)
{
	struct trace_reader *reader = g_new(struct trace_reader, 1);

	*reader = (struct trace_reader){
		.sources = sources,
		.source_count = count,
		.reports = g_ptr_array_new_with_free_func(trace_report_destroy),
		.sites = g_array_new(false, false, sizeof(struct trace_site)),
		.events = g_array_new(false, false, sizeof(struct trace_event)),
	};
	return reader;
}

void trace_reader_destroy(struct trace_reader *reader)
{
	g_ptr_array_unref(reader->reports);
	g_array_unref(reader->sites);
	g_array_unref(reader->events);
	g_free(reader);
}

static void open_next_report(struct trace_reader *reader)
{
	const struct report_source *source = &reader->sources[reader->next_source++];
	struct report *report = report_source_read(source);

	if (!report)
		return;
	reader->current = g_new(struct trace_report, 1);
	*reader->current = (struct trace_report){ source, .report = report };
	g_ptr_array_add(reader->reports, reader->current);
}

static void end_report(struct trace_reader *reader)
{
	struct trace_report *ended = g_steal_pointer(&reader->current);
	const Acu__Session *session = ended->report->session;
	const char *name = ended->source->name;

	g_clear_pointer(&ended->report->own_file, fclose);
	/* Only a session whose record is lost has no host. */
	if (!*session->host || session_is_trace(session) || ended->event_count)
		return;
	notice(NOTICE_ERROR, PROFILE_IS_NO_TRACE, name ? name : "The report");
	g_ptr_array_remove_index(reader->reports, reader->reports->len - 1);
}

static struct trace_site join_site(const struct trace_report *origin, uint32_t process,
				   const Acu__TraceSite *record)
{
	const struct report *report = origin->report;
	struct trace_site site = { record, record->name, origin, report_process(report, process),
				   .device = NULL };

	if ((unsigned)record->kind > TRACE_KIND_LAST)
		return (struct trace_site){ 0 };
	if (trace_kind_has_device(record->kind))
		site.device = report_device_record(report, record->device);
	if (record->kind == ACU__TRACE_KIND__TRACE_KERNEL) {
		site.function = report_function(report, record->function);
		site.name = site.function->demangled;
	}
	return site;
}

static bool has_sound_columns(const Acu__TraceBatch *batch)
{
	size_t count = batch->n_site_places;

	return count <= TRACE_BATCH_MAX_EVENTS && batch->n_sites <= TRACE_BATCH_MAX_EVENTS &&
	       batch->n_start_steps == count && batch->n_durations == count &&
	       batch->n_correlation_steps == count &&
	       (!batch->n_callers || batch->n_callers == count);
}

static guint hash_pair(const void *key)
{
	return GPOINTER_TO_SIZE(key) % 2147483629;
}

/* The site that a stored one makes with a caller. Those that are `made` follow the stored ones. */
static const struct trace_site *add_caller(struct trace_site *sites, size_t stored_count,
					   GHashTable *made, uint32_t place,
					   const Acu__Caller *caller)
{
	void *key = GSIZE_TO_POINTER((size_t)caller->id << 32 | place);
	struct trace_site *site = g_hash_table_lookup(made, key);

	if (site)
		return site;
	site = &sites[stored_count + g_hash_table_size(made)];
	*site = sites[place];
	site->caller = caller;
	g_hash_table_insert(made, key, site);
	return site;
}

/* False for a batch that contradicts itself. */
static bool expand(struct trace_reader *reader, const Acu__TraceBatch *stored,
		   struct trace_batch *batch)
{
	g_autoptr(GHashTable) with_callers = g_hash_table_new(hash_pair, NULL);
	struct trace_event event = { 0 };
	size_t count = 0, kernel_count = 0, next_size = 0;

	if (!has_sound_columns(stored))
		return false;

	struct trace_site *sites =
		(void *)g_array_set_size(reader->sites, stored->n_sites + stored->n_callers)->data;
	struct trace_event *events =
		(void *)g_array_set_size(reader->events, stored->n_site_places)->data;
	for (size_t i = 0; i < stored->n_sites; i++)
		sites[i] = join_site(reader->current, stored->process, stored->sites[i]);
	for (size_t i = 0; i < stored->n_site_places; i++) {
		event.start_ns += (uint64_t)stored->start_steps[i];
		event.correlation += (uint64_t)stored->correlation_steps[i];
		event.duration_ns = stored->durations[i];
		if (stored->site_places[i] >= stored->n_sites || event.start_ns > INT64_MAX ||
		    event.duration_ns > INT64_MAX - event.start_ns)
			return false;
		event.site = &sites[stored->site_places[i]];
		if (!event.site->record)
			continue;

		const Acu__Caller *caller =
			report_caller(reader->current->report, stored->process,
				      stored->n_callers ? stored->callers[i] : 0);
		if (caller)
			event.site = add_caller(sites, stored->n_sites, with_callers,
						stored->site_places[i], caller);
		event.byte_count = 0;
		if (trace_kind_has_bytes(event.site->record->kind) &&
		    next_size < stored->n_byte_counts)
			event.byte_count = stored->byte_counts[next_size++];
		kernel_count += event.site->function != NULL;
		events[count++] = event;
	}
	reader->current->event_count += count;
	reader->current->kernel_count += kernel_count;
	trace_losses_add(&reader->current->dropped, stored);
	*batch = (struct trace_batch){ sites, stored->n_sites + g_hash_table_size(with_callers),
				       events, count };
	return true;
}

bool trace_reader_next(struct trace_reader *reader, struct trace_batch *batch)
{
	while (reader->current || reader->next_source < reader->source_count) {
		if (!reader->current) {
			open_next_report(reader);
			continue;
		}

		const Acu__TraceBatch *stored = report_next_batch(reader->current->report);
		if (!stored)
			end_report(reader);
		else if (expand(reader, stored, batch))
			return true;
		else
			report_count_damage(reader->current->report);
	}
	return false;
}

bool trace_reader_has_read_all(const struct trace_reader *reader)
{
	return reader->reports->len == reader->source_count;
}

void trace_losses_add(struct trace_losses *dropped, const Acu__TraceBatch *batch)
{
	dropped->kernels += batch->dropped_kernels;
	dropped->others += batch->dropped_others;
	dropped->unknown += batch->dropped_unknown;
}

void trace_losses_tell(const struct trace_losses *dropped, uint64_t kernel_count)
{
	g_autoptr(GString) more = g_string_new(NULL);

	if (!dropped->kernels && !dropped->others && !dropped->unknown)
		return;
	if (dropped->others)
		g_string_append_printf(more, " Other events dropped: %" PRIu64 ".",
				       dropped->others);
	if (dropped->unknown)
		g_string_append_printf(
			more,
			" Events that the runtime dropped, which may be kernels too: "
			"%" PRIu64 ".",
			dropped->unknown);
	notice(NOTICE_WARNING,
	       "Kernels: %s%" PRIu64 " launched = %" PRIu64 " recorded + %" PRIu64 " dropped.%s",
	       dropped->unknown ? "at least " : "", kernel_count + dropped->kernels, kernel_count,
	       dropped->kernels, more->str);
}

void trace_reader_show_notes(const struct trace_reader *reader)
{
	for (guint i = 0; i < reader->reports->len; i++) {
		const struct trace_report *read = reader->reports->pdata[i];

		if (!read->source->name)
			continue;
		report_show_notes(read->report);
		trace_losses_tell(&read->dropped, read->kernel_count);
		if (!read->event_count)
			notice(NOTICE_WARNING, "The report %s holds no events.",
			       read->source->name);
		report_warn_if_partial(read->report, read->source->name);
	}
}
