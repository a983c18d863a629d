#include "client/run/recording.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/report/code_store.h"
#include "client/report/record_file.h"
#include "config.h"
#include "proto/support/job.h"

#define FRAME_KINDS (1U << ACU__TRACE_KIND__TRACE_CONTEXT | 1U << ACU__TRACE_KIND__TRACE_GAP)

void recording_init(struct recording *recording)
{
	recording->started_ranks = g_ptr_array_new_with_free_func(message_free);
	recording->active_ranks = g_ptr_array_new_with_free_func(message_free);
	recording->used_code =
		(struct used_code){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
				    g_hash_table_new(g_int64_hash, g_int64_equal),
				    g_ptr_array_new_with_free_func(g_free) };
}

void recording_finish(struct recording *recording)
{
	struct used_code *used = &recording->used_code;

	g_ptr_array_unref(recording->started_ranks);
	g_ptr_array_unref(recording->active_ranks);
	g_hash_table_unref(used->known);
	g_ptr_array_unref(used->functions);
	g_hash_table_unref(used->backends);
	g_hash_table_unref(used->symbols);
}

void used_code_add(struct used_code *used, uint32_t device, uint32_t binary, uint32_t id)
{
	const struct used_function function = {
		code_key(binary, id), binary, id,
		g_hash_table_lookup(used->symbols, GUINT_TO_POINTER(id)),
		g_hash_table_lookup(used->backends, GUINT_TO_POINTER(device))
	};

	if (!function.symbol || !function.backend || g_hash_table_contains(used->known, &function))
		return;

	struct used_function *kept = g_memdup2(&function, sizeof(function));
	g_hash_table_add(used->known, kept);
	g_ptr_array_add(used->functions, kept);
}

static void used_code_note(struct used_code *used, const Acu__Record *record)
{
	const Acu__SourceCounters *counters = record->kind_case == ACU__RECORD__KIND_KERNEL
						      ? record->kernel->source_counters
						      : NULL;

	if (record->kind_case == ACU__RECORD__KIND_FUNCTION)
		g_hash_table_insert(used->symbols, GUINT_TO_POINTER(record->function->id),
				    (char *)g_intern_string(record->function->mangled));
	else if (record->kind_case == ACU__RECORD__KIND_DEVICE)
		g_hash_table_insert(used->backends, GUINT_TO_POINTER(record->device->id),
				    (char *)g_intern_string(record->device->backend));
	for (size_t i = 0; counters && i < counters->n_functions; i++)
		used_code_add(used, record->kernel->device, counters->functions[i]->binary,
			      counters->functions[i]->function);
}

static void give_up(struct recording *recording, const char *cause)
{
	notice(NOTICE_ERROR,
	       "Cannot write the report %s: %s. Profiling stops; what was written is kept.",
	       recording->file.path ? recording->file.path : "in the temporary folder", cause);
	recording->has_failed = true;
}

static bool store(struct recording *recording, const Acu__Record *record)
{
	g_autoptr(GError) error = NULL;

	if (!recording->has_failed && !record_file_append(recording->file.fd, record, &error))
		give_up(recording, error->message);
	return !recording->has_failed;
}

static void count_events(struct recording *recording, const Acu__TraceBatch *batch)
{
	for (size_t i = 0; i < batch->n_site_places; i++) {
		uint32_t place = batch->site_places[i];

		if (place < batch->n_sites &&
		    batch->sites[place]->kind < G_N_ELEMENTS(recording->event_counts))
			recording->event_counts[batch->sites[place]->kind]++;
	}
	trace_losses_add(&recording->dropped, batch);
}

bool recording_has_results(const struct recording *recording, uint32_t trace_kinds)
{
	for (size_t kind = 0; kind < G_N_ELEMENTS(recording->event_counts); kind++)
		if (recording->event_counts[kind] && !(FRAME_KINDS >> kind & 1))
			return true;
	return recording->kernel_count || (trace_kinds == FRAME_KINDS &&
					   recording->event_counts[ACU__TRACE_KIND__TRACE_CONTEXT]);
}

static void note_ids(struct record_ids *next, const Acu__Record *record)
{
	if (record->kind_case == ACU__RECORD__KIND_KERNEL)
		next->kernel = MAX(next->kernel, record->kernel->id + 1);
	else if (record->kind_case == ACU__RECORD__KIND_DEVICE)
		next->device = MAX(next->device, record->device->id + 1);
	else if (record->kind_case == ACU__RECORD__KIND_PROCESS)
		next->process = MAX(next->process, record->process->id + 1);
	else if (record->kind_case == ACU__RECORD__KIND_FUNCTION)
		next->function = MAX(next->function, record->function->id + 1);
	else if (record->kind_case == ACU__RECORD__KIND_STALL_REASON)
		next->stall_reason = MAX(next->stall_reason, record->stall_reason->id + 1);
	/* These count from 1. */
	else if (record->kind_case == ACU__RECORD__KIND_SOURCE_FILE)
		next->source_file = MAX(next->source_file, record->source_file->id);
}

void recording_add(struct recording *recording, Acu__Record *record)
{
	if (recording->top_metrics)
		top_metrics_add_to(recording->top_metrics, record, recording->used_code.symbols);
	if (!store(recording, record))
		return;
	used_code_note(&recording->used_code, record);
	note_ids(&recording->next_ids, record);
	if (record->kind_case == ACU__RECORD__KIND_PROCESS && record->process->rank)
		g_ptr_array_add(recording->active_ranks, message_copy(&record->process->base));
	recording->kernel_count += record->kind_case == ACU__RECORD__KIND_KERNEL;
	if (record->kind_case == ACU__RECORD__KIND_TRACE)
		count_events(recording, record->trace);
	if (record->kind_case == ACU__RECORD__KIND_NOTE)
		note_show(record->note);
}

void recording_begin(struct recording *recording, const struct session_plan *plan)
{
	const struct selection *selection = plan->selection;
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	Acu__Session session = ACU__SESSION__INIT;
	struct job job;
	int number = output_file_empty(&recording->file);

	if (number || !record_file_write_header(recording->file.fd, &error))
		give_up(recording, number ? g_strerror(number) : error->message);
	for (char **word = plan->options->command; *word; word++)
		g_ptr_array_add(words, g_utf8_make_valid(*word, -1));
	session.tool_version = ACU_VERSION;
	session.n_command = words->len;
	session.command = (char **)words->pdata;
	session.host = (char *)g_get_host_name();
	session.started_unix_us = g_get_real_time();
	session.job = job_find(&job, environ);
	session.settings = plan->settings;
	session.is_block = plan->options->is_block;
	session.attached_pid = plan->options->pid;
	session.traced_time = plan->top_metrics ? plan->top_metrics->time : NULL;
	if (selection) {
		session.n_sections = selection->sections->len;
		session.sections = (Acu__Section **)selection->sections->pdata;
		session.rules = selection->rules;
		session.n_metrics = selection->named.names->len;
		session.metrics = (char **)selection->named.names->pdata;
	}
	recording_add(recording, RECORD(SESSION, session, &session));
}

static bool store_partial_note(struct recording *recording, const char *text)
{
	Acu__Note note = ACU__NOTE__INIT;

	note.text = (char *)text;
	note.partial = true;
	return store(recording, RECORD(NOTE, note, &note));
}

void recording_note_partial(struct recording *recording, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (store_partial_note(recording, text))
		notice(NOTICE_WARNING, "%s", text);
}

void recording_abort(struct recording *recording, const char *text)
{
	notice(NOTICE_ERROR, "%s", text);
	recording->is_aborted = true;
	store_partial_note(recording, text);
}

void recording_end(struct recording *recording, int wait_status, Acu__FilterStats *filter_stats)
{
	g_autoptr(GPtrArray) notes =
		recording->top_metrics ? top_metrics_notes(recording->top_metrics) : NULL;
	Acu__End end = ACU__END__INIT;

	for (guint i = 0; notes && i < notes->len; i++)
		recording_add(recording, RECORD(NOTE, note, notes->pdata[i]));
	if ((end.filter_stats = filter_stats)) {
		end.n_ranks = recording->started_ranks->len;
		end.ranks = (Acu__Process **)recording->started_ranks->pdata;
	}
	end.repetitions = recording->repetitions;
	end.exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
	end.signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
	recording_add(recording, RECORD(END, end, &end));

	/* A network file system may say only now that the disk is full. */
	if (!recording->has_failed && recording->file.path && fdatasync(recording->file.fd) &&
	    errno != EINVAL)
		give_up(recording, g_strerror(errno));
}
