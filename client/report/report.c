#include "client/report/report.h"

#include <glib.h>
#include <math.h>

#include "client/base/notice.h"
#include "proto/message.h"
#include "proto/protocol.h"

#define NOTES_MAX 1024

static void explain(struct gauge_span *span, const char *absence)
{
	if (!*absence)
		return;
	g_free(span->absence);
	span->absence = g_strdup(absence);
}

static void widen(struct gauge_span *span, const Acu__GaugeSeries *series)
{
	explain(span, series->absence);
	for (size_t i = 0; i < series->n_values; i++) {
		double value = series->values[i];

		if (!isfinite(value))
			continue;
		span->least = span->count ? MIN(span->least, value) : value;
		span->greatest = span->count ? MAX(span->greatest, value) : value;
		span->count++;
	}
}

static void count_throttles(struct clock_summary *summary, const Acu__GaugeSeries *series)
{
	for (size_t i = 0; i < series->n_values; i++) {
		double value = series->values[i];
		unsigned reasons = isfinite(value) ? (unsigned)CLAMP(value, 0, UINT16_MAX) : 0;

		for (unsigned throttle = 0; throttle < THROTTLE_COUNT; throttle++)
			summary->throttled_counts[throttle] += reasons >> throttle & 1;
	}
}

static void add_clocks(struct report_device *device, const Acu__Telemetry *samples)
{
	if (!device)
		return;

	struct clock_summary *summary = &device->clocks;
	explain(&summary->core_mhz, samples->absence);
	explain(&summary->memory_mhz, samples->absence);
	explain(&summary->throttles, samples->absence);
	for (size_t i = 0; i < samples->n_series; i++) {
		const Acu__GaugeSeries *series = samples->series[i];

		if (series->gauge == ACU__GAUGE__GAUGE_CORE_MHZ) {
			widen(&summary->core_mhz, series);
		} else if (series->gauge == ACU__GAUGE__GAUGE_MEMORY_MHZ) {
			widen(&summary->memory_mhz, series);
		} else if (series->gauge == ACU__GAUGE__GAUGE_THROTTLES) {
			widen(&summary->throttles, series);
			count_throttles(summary, series);
		}
	}
}

bool clock_summary_was_forced_down(const struct clock_summary *summary)
{
	for (unsigned throttle = 0; throttle < THROTTLE_COUNT; throttle++)
		if (THROTTLES_FORCED >> throttle & 1 && summary->throttled_counts[throttle])
			return true;
	return false;
}

static const Acu__Session lost_session = ACU__SESSION__INIT;
static const Acu__Process lost_process = { .name = "(lost)", .host = "" };
static const Acu__Device lost_device = {
	.uuid = "", .name = "(lost)", .backend = "", .chip = "", .route = ""
};
static const Acu__Function lost_function = { .mangled = "(lost)",
					     .demangled = "(lost)",
					     .name = "(lost)" };

static void attribute_clear(void *attribute)
{
	g_free((char *)((struct metric_value *)attribute)->name);
}

static struct report_device *device_create(const Acu__Device *record)
{
	struct report_device *device = g_new0(struct report_device, 1);

	device->record = record;
	device->columns_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < record->n_columns; i++)
		g_hash_table_insert(device->columns_by_name, record->columns[i]->name,
				    &record->columns[i]);

	device->attributes = g_array_new(false, false, sizeof(struct metric_value));
	g_array_set_clear_func(device->attributes, attribute_clear);
	for (size_t i = 0; i < record->n_attributes; i++) {
		const Acu__Attribute *attribute = record->attributes[i];
		struct metric_value value = { g_strconcat(ATTRIBUTE_PREFIX, attribute->name, NULL),
					      "", attribute->value, .absence = NULL };

		if (isfinite(value.value) &&
		    !g_hash_table_contains(device->columns_by_name, value.name))
			g_array_append_val(device->attributes, value);
		else
			attribute_clear(&value);
	}
	return device;
}

static void device_destroy(void *data)
{
	struct report_device *device = data;

	g_hash_table_unref(device->columns_by_name);
	g_array_unref(device->attributes);
	g_free(device->clocks.core_mhz.absence);
	g_free(device->clocks.memory_mhz.absence);
	g_free(device->clocks.throttles.absence);
	g_free(device);
}

static guint caller_hash(const void *data)
{
	const Acu__Caller *caller = data;

	return caller->process * 1000003 + caller->id;
}

static gboolean callers_equal(const void *first, const void *second)
{
	const Acu__Caller *a = first, *b = second;

	return a->process == b->process && a->id == b->id;
}

struct report *report_open(FILE *file, GError **error)
{
	struct record_reader reader;

	if (!record_reader_init(&reader, file, error))
		return NULL;

	struct report *report = g_new(struct report, 1);
	*report = (struct report){
		.reader = reader,
		.kept = g_ptr_array_new_with_free_func(message_free),
		.session = &lost_session,
		.devices_by_id = g_hash_table_new_full(NULL, NULL, NULL, device_destroy),
		.processes_by_id = g_hash_table_new(NULL, NULL),
		.functions = g_hash_table_new(NULL, NULL),
		.stall_reasons = g_hash_table_new(NULL, NULL),
		.callers = g_hash_table_new(caller_hash, callers_equal),
		.code = code_store_create(file),
		.devices = g_ptr_array_new(),
		.processes = g_ptr_array_new(),
		.notes = g_ptr_array_new(),
	};
	return report;
}

void report_close(struct report *report)
{
	g_hash_table_unref(report->devices_by_id);
	g_hash_table_unref(report->processes_by_id);
	g_hash_table_unref(report->functions);
	g_hash_table_unref(report->stall_reasons);
	g_hash_table_unref(report->callers);
	code_store_destroy(report->code);
	g_ptr_array_unref(report->devices);
	g_ptr_array_unref(report->processes);
	g_ptr_array_unref(report->notes);
	g_ptr_array_unref(report->kept);
	message_free(report->current);
	g_free(report->first_loss);
	g_clear_pointer(&report->own_file, fclose);
	g_free(report);
}

/* False for a record that nothing will refer to, such as a kind from a later version. */
static bool remember(struct report *report, const Acu__Record *record)
{
	switch (record->kind_case) {
	case ACU__RECORD__KIND_SESSION:
		report->session = record->session;
		return true;
	case ACU__RECORD__KIND_DEVICE:
		g_hash_table_insert(report->devices_by_id, GUINT_TO_POINTER(record->device->id),
				    device_create(record->device));
		g_ptr_array_add(report->devices, record->device);
		return true;
	case ACU__RECORD__KIND_PROCESS:
		g_hash_table_insert(report->processes_by_id, GUINT_TO_POINTER(record->process->id),
				    record->process);
		g_ptr_array_add(report->processes, record->process);
		return true;
	case ACU__RECORD__KIND_FUNCTION:
		g_hash_table_insert(report->functions, GUINT_TO_POINTER(record->function->id),
				    record->function);
		return true;
	case ACU__RECORD__KIND_CALLER:
		g_hash_table_add(report->callers, record->caller);
		return true;
	case ACU__RECORD__KIND_STALL_REASON:
		g_hash_table_insert(report->stall_reasons,
				    GUINT_TO_POINTER(record->stall_reason->id),
				    record->stall_reason->name);
		return true;
	case ACU__RECORD__KIND_NOTE:
		if (record->note->partial && !report->first_loss)
			report->first_loss = g_strdup(record->note->text);
		if (record->note->has_warm_caches && report->session && report->session->settings)
			report->session->settings->flush_caches = false;
		if (report->notes->len == NOTES_MAX)
			return false;
		g_ptr_array_add(report->notes, record->note);
		return true;
	case ACU__RECORD__KIND_TELEMETRY:
		add_clocks(g_hash_table_lookup(report->devices_by_id,
					       GUINT_TO_POINTER(record->telemetry->device)),
			   record->telemetry);
		return false;
	case ACU__RECORD__KIND_END:
		report->end = record->end;
		return true;
	default:
		return false;
	}
}

static const void *look_up(GHashTable *table, uint32_t id, const void *fallback)
{
	const void *found = g_hash_table_lookup(table, GUINT_TO_POINTER(id));

	return found ? found : fallback;
}

const Acu__Function *report_function(const struct report *report, uint32_t id)
{
	return look_up(report->functions, id, &lost_function);
}

const Acu__Process *report_process(const struct report *report, uint32_t id)
{
	return look_up(report->processes_by_id, id, &lost_process);
}

const Acu__Device *report_device_record(const struct report *report, uint32_t id)
{
	const struct report_device *device = look_up(report->devices_by_id, id, NULL);

	return device ? device->record : &lost_device;
}

const char *report_stall_reason(const struct report *report, uint32_t id)
{
	return look_up(report->stall_reasons, id, "(lost)");
}

const Acu__Caller *report_caller(const struct report *report, uint32_t process, uint32_t id)
{
	return id ? g_hash_table_lookup(report->callers,
					&(Acu__Caller){ .id = id, .process = process })
		  : NULL;
}

/* Makes the next record of this kind the current one. */
static bool read_up_to(struct report *report, Acu__Record__KindCase kind)
{
	for (;;) {
		message_free(report->current);
		report->current = record_reader_next(&report->reader, RECORD_KINDS_ALL);
		if (report->current && report->current->kind_case == ACU__RECORD__KIND_TRACE)
			report->has_dropped |= report->current->trace->dropped_kernels ||
					       report->current->trace->dropped_unknown;
		if (!report->current || report->current->kind_case == kind)
			return report->current != NULL;
		if (remember(report, report->current))
			g_ptr_array_add(report->kept, g_steal_pointer(&report->current));
	}
}

bool report_next_kernel(struct report *report, struct kernel_view *view)
{
	code_store_trim(report->code);
	while (read_up_to(report, ACU__RECORD__KIND_KERNEL)) {
		const Acu__Kernel *kernel = report->current->kernel;

		*view = (struct kernel_view){
			.session = report->session,
			.device = look_up(report->devices_by_id, kernel->device, NULL),
			.process = report_process(report, kernel->process),
			.function = report_function(report, kernel->function),
			.kernel = kernel,
			.report = report,
			.caller = report_caller(report, kernel->process, kernel->caller),
		};
		if (view->device)
			return true;
		/* Without its device's columns, the values have no names. */
		report_count_damage(report);
	}
	return false;
}

const Acu__TraceBatch *report_next_batch(struct report *report)
{
	return read_up_to(report, ACU__RECORD__KIND_TRACE) ? report->current->trace : NULL;
}

void report_count_damage(struct report *report)
{
	report->reader.damaged_count++;
}

const struct clock_summary *report_clocks(const struct report *report, const Acu__Device *record)
{
	return &((const struct report_device *)look_up(report->devices_by_id, record->id, NULL))
			->clocks;
}

uint32_t report_run_count(const struct report *report)
{
	return report->end ? MAX(report->end->repetitions, 1) : 0;
}

bool session_is_trace(const Acu__Session *session)
{
	return session->settings && session->settings->trace_kinds;
}

bool session_is_live(const Acu__Session *session)
{
	return session->settings && session->settings->live_interval_ns;
}

char *report_why_partial(const struct report *report)
{
	if (report->reader.error)
		return g_strdup_printf("reading it failed (%s)", g_strerror(report->reader.error));
	if (report->reader.damaged_count)
		return g_strdup_printf("%u of its records could not be read",
				       report->reader.damaged_count);
	if (!report->end)
		return g_strdup("the session did not finish, or the file was cut");
	if (report->end->signal)
		return g_strdup_printf("the program was ended by signal %d (%s)",
				       report->end->signal, g_strsignal(report->end->signal));
	if (!report->first_loss)
		return report->has_dropped ? g_strdup("events were dropped from it") : NULL;

	int length = (int)strlen(report->first_loss) - g_str_has_suffix(report->first_loss, ".");
	return g_strdup_printf("profiling was cut short (%.*s)", length, report->first_loss);
}

void note_show(const Acu__Note *note)
{
	/* Other notes may name kernels, which must stay as they are. */
	if (g_str_has_prefix(note->text, "Metric ") || strstr(note->text, ": Metric "))
		notice_about_metrics("%s", note->text);
	else
		notice(note->is_routine ? NOTICE_PROGRESS : NOTICE_WARNING, "%s", note->text);
}

void report_show_notes(const struct report *report)
{
	for (guint i = 0; i < report->notes->len; i++)
		note_show(report->notes->pdata[i]);
}

void report_warn_if_partial(const struct report *report, const char *name)
{
	g_autofree char *why = report_why_partial(report);

	if (why)
		notice(NOTICE_WARNING, "The report %s is partial: %s.", name, why);
}

const char *report_host(const struct report *report, const Acu__Process *process)
{
	return *process->host ? process->host : report->session->host;
}

static const char *find_absence(const Acu__Kernel *kernel, size_t column)
{
	for (size_t i = 0; i < kernel->n_absences; i++)
		for (size_t j = 0; j < kernel->absences[i]->n_columns; j++)
			if (kernel->absences[i]->columns[j] == column)
				return kernel->absences[i]->reason;
	return "the report has no value for it";
}

static struct metric_value display_name_of(const struct kernel_view *view)
{
	return (struct metric_value){ DISPLAY_NAME_METRIC, "", NAN, "it is text, not a number",
				      .text = view->device->record->name };
}

static int compare_columns(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static bool is_borrowed(const Acu__Kernel *kernel, uint32_t column)
{
	return kernel->n_borrowed_columns &&
	       bsearch(&column, kernel->borrowed_columns, kernel->n_borrowed_columns,
		       sizeof(column), compare_columns);
}

struct metric_value kernel_value_at(const struct kernel_view *view, size_t column)
{
	const Acu__Column *described = view->device->record->columns[column];
	struct metric_value value = { described->name, described->unit, NAN, .absence = NULL };

	if (*described->unavailable && g_str_equal(value.name, DISPLAY_NAME_METRIC))
		return display_name_of(view);
	if (*described->unavailable)
		value.absence = described->unavailable;
	else if (column < view->kernel->n_values && isfinite(view->kernel->values[column]))
		value.value = view->kernel->values[column];
	else
		value.absence = find_absence(view->kernel, column);
	value.is_borrowed = is_borrowed(view->kernel, column);
	return value;
}

struct metric_value kernel_value(const struct kernel_view *view, const char *name)
{
	Acu__Column **column = g_hash_table_lookup(view->device->columns_by_name, name);

	if (column)
		return kernel_value_at(view, column - view->device->record->columns);
	for (guint i = 0; i < view->device->attributes->len; i++)
		if (g_str_equal(
			    g_array_index(view->device->attributes, struct metric_value, i).name,
			    name))
			return g_array_index(view->device->attributes, struct metric_value, i);
	if (g_str_equal(name, DISPLAY_NAME_METRIC))
		return display_name_of(view);
	return (struct metric_value){ NULL, "", NAN, .absence = "it was not collected" };
}

bool device_has_metric(const struct report_device *device, const char *name)
{
	Acu__Column **column = g_hash_table_lookup(device->columns_by_name, name);

	return column && !*(*column)->unavailable;
}
