#include "client/run/host_reports.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/analysis/profile/rank_summary.h"
#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/base/signals.h"
#include "client/report/record_file.h"
#include "proto/support/clock.h"

#define LOOK_INTERVAL_NS (20 * NS_PER_MS)
/* How long a report may stand still. Some file systems do not show other hosts' locks. */
#define LOCKED_PATIENCE_NS (600 * NS_PER_SECOND)
#define UNLOCKED_PATIENCE_NS (10 * NS_PER_SECOND)
#define QUIET_WAIT_NS (2 * NS_PER_SECOND)

struct host_report {
	const char *path;
	char *host;
	struct record_reader reader;
	/* What is added to each of its ids. */
	struct record_ids base;
	int signal_fd;
	bool is_interrupted;
};

bool host_reports_open_own(struct output_file *file, const Acu__HostPlan *plan, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(plan->report_prefix);
	g_autofree char *start = g_path_get_basename(plan->report_prefix);
	g_autoptr(GString) name =
		g_string_new(g_file_test(folder, G_FILE_TEST_IS_DIR) ? plan->report_prefix : start);

	g_string_replace(name, "%", "%%", 0);
	g_string_append(name, "%h.%i");
	return output_file_open(file, &(struct output_request){ name->str, .is_report = true },
				error);
}

static GPtrArray *list_reports(const Acu__HostPlan *plan)
{
	g_autofree char *folder = g_path_get_dirname(plan->report_prefix);
	g_autofree char *start = g_path_get_basename(plan->report_prefix);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	GPtrArray *paths = name_list_create();

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (g_str_has_prefix(name, start))
			g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
	name_list_sort(paths);
	return paths;
}

bool host_reports_exist(const Acu__HostPlan *plan)
{
	g_autoptr(GPtrArray) paths = list_reports(plan);

	return paths->len > 0;
}

static bool is_worth_waiting(struct host_report *report, int64_t waited_ns)
{
	int fd = fileno(report->reader.file);
	bool is_locked = flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	flock(fd, LOCK_UN);
	report->is_interrupted |= signals_take_interruption(report->signal_fd) != 0;
	return !report->is_interrupted && !report->reader.error &&
	       waited_ns < (is_locked ? LOCKED_PATIENCE_NS : UNLOCKED_PATIENCE_NS);
}

/* Like record_reader_next(), for a file that may still grow. */
static Acu__Record *await_record(struct host_report *report)
{
	const struct record_reader before = report->reader;
	off_t position = ftello(before.file);
	int64_t start_ns = clock_now_ns();
	bool has_told = false;
	Acu__Record *record;

	while (!(record = record_reader_next(&report->reader, RECORD_KINDS_ALL)) &&
	       is_worth_waiting(report, clock_now_ns() - start_ns)) {
		if (!has_told && (has_told = clock_now_ns() - start_ns > QUIET_WAIT_NS))
			notice(NOTICE_PROGRESS, "Waiting for the report of host %s", report->host);
		clock_sleep_ns(LOOK_INTERVAL_NS);
		report->reader = before;
		fseeko(before.file, position, SEEK_SET);
	}
	return record;
}

static void renumber_kernel(Acu__Kernel *kernel, const struct record_ids *base)
{
	kernel->id += base->kernel;
	if (kernel->n_borrowed_columns)
		kernel->identical_launch += base->kernel;
	kernel->process += base->process;
	kernel->device += base->device;
	kernel->function += base->function;
	for (size_t i = 0; kernel->source_counters && i < kernel->source_counters->n_functions;
	     i++) {
		Acu__FunctionCounters *counters = kernel->source_counters->functions[i];

		counters->function += base->function;
		for (size_t j = 0; j < counters->n_stall_reasons; j++)
			counters->stall_reasons[j] += base->stall_reason;
	}
}

/* Readers ignore the function and the device of a site whose kind has none. */
static void renumber_batch(Acu__TraceBatch *batch, const struct record_ids *base)
{
	batch->process += base->process;
	for (size_t i = 0; i < batch->n_sites; i++) {
		batch->sites[i]->function += base->function;
		batch->sites[i]->device += base->device;
	}
}

static void renumber_code(Acu__Code *code, const struct record_ids *base)
{
	code->function += base->function;
	for (size_t i = 0; i < code->n_files; i++)
		code->files[i] += code->files[i] ? base->source_file : 0;
}

static void renumber(Acu__Record *record, const struct record_ids *base)
{
	switch (record->kind_case) {
	case ACU__RECORD__KIND_DEVICE:
		record->device->id += base->device;
		break;
	case ACU__RECORD__KIND_PROCESS:
		record->process->id += base->process;
		break;
	case ACU__RECORD__KIND_CALLER:
		record->caller->process += base->process;
		break;
	case ACU__RECORD__KIND_FUNCTION:
		record->function->id += base->function;
		break;
	case ACU__RECORD__KIND_STALL_REASON:
		record->stall_reason->id += base->stall_reason;
		break;
	case ACU__RECORD__KIND_SOURCE_FILE:
		record->source_file->id += base->source_file;
		break;
	case ACU__RECORD__KIND_TELEMETRY:
		record->telemetry->device += base->device;
		break;
	case ACU__RECORD__KIND_TRACKS:
		record->tracks->device += base->device;
		break;
	case ACU__RECORD__KIND_KERNEL:
		renumber_kernel(record->kernel, base);
		break;
	case ACU__RECORD__KIND_TRACE:
		renumber_batch(record->trace, base);
		break;
	case ACU__RECORD__KIND_CODE:
		renumber_code(record->code, base);
		break;
	default:
		break;
	}
}

static void add_record(struct recording *recording, struct host_report *report, Acu__Record *record)
{
	if (record->kind_case == ACU__RECORD__KIND_SESSION) {
		g_free(report->host);
		report->host = g_strdup(record->session->host);
	} else if (record->kind_case == ACU__RECORD__KIND_NOTE) {
		g_autofree char *text =
			g_strdup_printf("On %s: %s", report->host, record->note->text);
		Acu__Note note = *record->note;

		note.text = text;
		recording_add(recording, RECORD(NOTE, note, &note));
	} else {
		renumber(record, &report->base);
		recording_add(recording, record);
	}
}

/* Returns the End record for message_free(), or NULL. */
static Acu__End *add_records(struct recording *recording, struct host_report *report)
{
	for (;;) {
		auto_message Acu__Record *record = await_record(report);

		if (!record || record->kind_case == ACU__RECORD__KIND_END)
			return record ? g_steal_pointer(&record->end) : NULL;
		add_record(recording, report, record);
	}
}

static Acu__End *merge_report(struct recording *recording, struct host_report *report)
{
	g_autoptr(GError) why = NULL;
	FILE *file = fopen(report->path, "re");
	Acu__End *end = NULL;

	report->base = recording->next_ids;
	report->host = g_strdup("?");
	if (file && record_reader_init(&report->reader, file, &why))
		end = add_records(recording, report);
	if (!end || report->reader.damaged_count)
		recording_note_partial(recording, "The report of host %s, %s, is not whole%s%s.",
				       report->host, report->path, why ? ": " : "",
				       why ? why->message : "");
	else if (!recording->has_failed && !unlink(report->path))
		notice(NOTICE_PROGRESS, "Merged the report of host %s", report->host);
	if (file)
		fclose(file);
	g_free(report->host);
	return end;
}

Acu__FilterStats *host_reports_merge(struct recording *recording, const Acu__HostPlan *plan,
				     int signal_fd)
{
	g_autoptr(GPtrArray) paths = list_reports(plan);
	struct host_report report = { .signal_fd = signal_fd };
	Acu__FilterStats *stats = NULL;

	for (guint i = 0; i < paths->len; i++) {
		report.path = paths->pdata[i];

		auto_message Acu__End *end = merge_report(recording, &report);
		for (size_t j = 0; end && j < end->n_ranks; j++)
			g_ptr_array_add(recording->started_ranks, g_steal_pointer(&end->ranks[j]));
		if (end && !stats && end->filter_stats && end->filter_stats->n_functions)
			stats = g_steal_pointer(&end->filter_stats);
	}
	return stats;
}

static bool is_of_launch(const Acu__Process *process, const Acu__Process *model)
{
	return process->rank && process->rank->count == model->rank->count &&
	       (process->job ? process->job->launch : 0) == (model->job ? model->job->launch : 0);
}

/* Takes the processes of the last one's launch off the list. Returns "2-3" or "", for g_free(). */
static char *take_launch(GPtrArray *processes)
{
	const Acu__Process *model = processes->pdata[processes->len - 1];
	g_autoptr(GArray) numbers = rank_list_create();

	for (guint i = processes->len; i--;) {
		const Acu__Process *process = processes->pdata[i];

		if (is_of_launch(process, model)) {
			g_array_append_val(numbers, process->rank->number);
			g_ptr_array_remove_index_fast(processes, i);
		}
	}
	rank_list_sort(numbers);
	return rank_list_format_gaps(numbers, model->rank->count);
}

void host_reports_note_missing_ranks(struct recording *recording, const Acu__HostPlan *plan)
{
	/* Without a launcher's hook, a rank shows only by using a device, which not all do. */
	bool were_hooked = recording->started_ranks->len > 0;
	const GPtrArray *known = were_hooked ? recording->started_ranks : recording->active_ranks;
	g_autoptr(GPtrArray) processes = g_ptr_array_new();

	for (guint i = 0; i < known->len; i++) {
		const Acu__Rank *rank = ((Acu__Process *)known->pdata[i])->rank;

		if (rank && (were_hooked || rank->count_on_host < rank->count))
			g_ptr_array_add(processes, known->pdata[i]);
	}
	while (processes->len) {
		uint32_t count =
			((Acu__Process *)processes->pdata[processes->len - 1])->rank->count;
		g_autofree char *missing = take_launch(processes);

		if (!*missing)
			continue;
		recording_note_partial(recording, "Of the job's %u ranks, these are missing: %s.",
				       count, missing);
		if (plan && were_hooked)
			notice(NOTICE_WARNING,
			       "A host that does not share the folder keeps its own report, %s*.",
			       plan->report_prefix);
		else
			notice(NOTICE_WARNING, "To cover them, have the launcher start an acu for "
					       "each rank or host.");
	}
}
