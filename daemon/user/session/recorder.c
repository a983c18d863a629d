#include "daemon/user/session/recorder.h"

#include <inttypes.h>

#include "daemon/base/demangle.h"
#include "daemon/user/session/last_launches.h"
#include "proto/filter/variant.h"
#include "proto/message.h"
#include "proto/support/job.h"

#define NOTES_MAX 256
#define VARIANTS_MAX 256
#define NAME_BYTES_SHOWN 200

struct recorder {
	struct channel *client;
	uint64_t kernel_count;
	uint64_t next_kernel_id;
	uint32_t process_count;
	GHashTable *functions_by_symbol;
	GPtrArray *functions_by_id;
	/* Those that a kernel has used, and that are therefore in the report. */
	GHashTable *recorded_functions;
	/* By device and function: a GArray of the registers that each variant has. */
	GHashTable *variants;
	/* Of names, by id. */
	GPtrArray *stall_reasons;
	GHashTable *notes;
	/* Its keys are interned. */
	GTree *launches_by_missing_reason;
	/* NULL unless only the last launches are kept. */
	struct last_launches *last;
	bool is_quiet;
};

struct recorder *recorder_create(struct channel *client)
{
	struct recorder *recorder = g_new(struct recorder, 1);

	*recorder = (struct recorder){
		.client = client,
		.functions_by_symbol =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free),
		.functions_by_id = g_ptr_array_new(),
		.recorded_functions = g_hash_table_new(NULL, NULL),
		.variants = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.stall_reasons = g_ptr_array_new_with_free_func(g_free),
		.notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.launches_by_missing_reason = g_tree_new((GCompareFunc)strcmp),
	};
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	g_hash_table_unref(recorder->functions_by_symbol);
	g_ptr_array_unref(recorder->functions_by_id);
	g_hash_table_unref(recorder->recorded_functions);
	g_hash_table_unref(recorder->variants);
	g_ptr_array_unref(recorder->stall_reasons);
	g_hash_table_unref(recorder->notes);
	g_tree_unref(recorder->launches_by_missing_reason);
	g_clear_pointer(&recorder->last, last_launches_destroy);
	g_free(recorder);
}

void recorder_keep_last(struct recorder *recorder, unsigned count)
{
	recorder->last = last_launches_create(count);
}

void recorder_keep_quiet(struct recorder *recorder)
{
	recorder->is_quiet = true;
}

void recorder_progress(struct recorder *recorder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	TELL_CLIENT(recorder, PROGRESS, progress, text);
}

void recorder_add_note(struct recorder *recorder, Acu__Note *note)
{
	bool is_needed = note->partial || note->has_warm_caches;

	if (g_hash_table_contains(recorder->notes, note->text) ||
	    (g_hash_table_size(recorder->notes) >= NOTES_MAX && !is_needed))
		return;
	g_hash_table_add(recorder->notes, g_strdup(note->text));
	RECORD(recorder, NOTE, note, note);
}

void recorder_note(struct recorder *recorder, bool partial, const char *format, ...)
{
	Acu__Note note = ACU__NOTE__INIT;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	note.text = text;
	note.partial = partial;
	recorder_add_note(recorder, &note);
}

void recorder_warm_caches(struct recorder *recorder, const char *why)
{
	g_autofree char *text = g_strdup_printf("Caches are not flushed: %s.", why);
	Acu__Note note = ACU__NOTE__INIT;

	note.text = text;
	note.has_warm_caches = true;
	recorder_add_note(recorder, &note);
}

void recorder_routine_note(struct recorder *recorder, const char *text)
{
	Acu__Note note = ACU__NOTE__INIT;

	note.text = (char *)text;
	note.is_routine = true;
	RECORD(recorder, NOTE, note, &note);
}

void recorder_abort(struct recorder *recorder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *valid = g_utf8_make_valid(text, -1);
	TELL_CLIENT(recorder, ABORT, abort, valid);
}

static char *name_work(const Acu__Hang *hang, const Acu__Function *function)
{
	if (hang->unit == ACU__UNIT__GRAPH)
		return g_strdup("A graph");
	return g_strdup_printf("%s \"%.*s\"", hang->unit == ACU__UNIT__RANGE ? "Range" : "Kernel",
			       NAME_BYTES_SHOWN, function->name);
}

static const char *suggest_way_out(const Acu__Hang *hang, Acu__Settings__ReplayMode mode)
{
	if (hang->is_node)
		return "If it waits for another node of its graph, use --graph-profiling graph.";
	if (hang->unit == ACU__UNIT__KERNEL)
		return "If it waits for another kernel, use --replay-mode range. "
		       "If it waits for the host or another process, use --replay-mode app-range, "
		       "or --collectives NAME to only time it.";
	if (hang->is_idle || mode == ACU__SETTINGS__REPLAY_MODE__APP_RANGE)
		return "If it waits for another process, define ranges in only one of the two.";
	return "If it waits for work outside it, for the host or for another process, use "
	       "--replay-mode app-range.";
}

void recorder_hang(struct recorder *recorder, const Acu__Hang *hang, const Acu__Function *function,
		   pid_t pid, const Acu__Settings *settings)
{
	g_autofree char *work = name_work(hang, function);
	g_autofree char *text =
		g_strdup_printf("%s of process %d has not finished in %u s%s. %s%s", work, pid,
				hang->seconds, hang->is_final ? ", so acu ends the program" : "",
				suggest_way_out(hang, settings->replay_mode),
				settings->watchdog_seconds && !hang->is_own
					? " If it is merely long, use --watchdog 0."
					: "");

	if (hang->is_final)
		recorder_abort(recorder, "%s", text);
	else
		recorder_note(recorder, false, "%s", text);
}

uint32_t recorder_process(struct recorder *recorder, uint32_t pid, const Acu__Hello *hello)
{
	Acu__Process process = ACU__PROCESS__INIT;
	g_autofree char *valid_name = g_utf8_make_valid(hello->process_name, -1);
	g_autofree char *valid_host = g_utf8_make_valid(hello->host, -1);

	process.id = recorder->process_count++;
	process.pid = pid;
	process.name = valid_name;
	process.rank = hello->rank;
	process.host = valid_host;
	process.job = job_is_sound(hello->job) ? hello->job : NULL;
	RECORD(recorder, PROCESS, process, &process);
	if (hello->rank)
		recorder_progress(recorder, "Connected to process %u (%s), rank %u", pid,
				  valid_name, hello->rank->number);
	else
		recorder_progress(recorder, "Connected to process %u (%s)", pid, valid_name);
	return process.id;
}

static void add_columns(GPtrArray *columns, const GPtrArray *metrics)
{
	for (guint i = 0; i < metrics->len; i++)
		g_ptr_array_add(columns, metric_to_column(metrics->pdata[i]));
}

static void explain_unavailable(struct recorder *recorder, const struct device *device)
{
	for (guint i = 0; i < device->unavailable->len; i++) {
		const struct metric *metric = device->unavailable->pdata[i];

		if (metric->is_mistake)
			recorder_note(recorder, false, "Metric %s is left out: %s.", metric->name,
				      metric->why_unavailable);
		else if (device->why_no_counters && !metric->needs_device)
			recorder_note(
				recorder, false,
				"No counters on %s: %s. Launches are timed and described only.",
				device->report->name, device->why_no_counters);
	}
}

void recorder_device(struct recorder *recorder, const struct device *device)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
	Acu__Device record = ACU__DEVICE__INIT;

	recorder_progress(recorder, "%s [%u] %s (%s)",
			  device->is_excluded ? "Leaving out" : "Using", device->index,
			  device->report->name, device->backend->name);
	if (device->is_excluded)
		return;
	add_columns(columns, device->available);
	add_columns(columns, device->unavailable);
	record.id = device->id;
	record.index = device->index;
	record.uuid = device->report->uuid;
	record.name = device->report->name;
	record.backend = (char *)device->backend->name;
	record.chip = device->report->chip;
	record.route = (char *)device_route(device);
	record.passes = device->plan.passes;
	record.n_attributes = device->report->n_attributes;
	record.attributes = device->report->attributes;
	record.n_columns = columns->len;
	record.columns = (Acu__Column **)columns->pdata;
	RECORD(recorder, DEVICE, device, &record);
	explain_unavailable(recorder, device);
}

const Acu__Function *recorder_function(struct recorder *recorder, const char *symbol)
{
	Acu__Function *known = g_hash_table_lookup(recorder->functions_by_symbol, symbol);

	if (known)
		return known;

	g_autofree char *mangled = g_utf8_make_valid(symbol, -1);
	g_autofree char *demangled = demangle_full(mangled);
	g_autofree char *name = demangle_function(mangled);
	Acu__Function function = ACU__FUNCTION__INIT;

	function.id = g_hash_table_size(recorder->functions_by_symbol);
	function.mangled = mangled;
	function.demangled = demangled;
	function.name = name;
	known = message_copy(&function.base);
	g_hash_table_insert(recorder->functions_by_symbol, g_strdup(symbol), known);
	g_ptr_array_add(recorder->functions_by_id, known);
	return known;
}

const Acu__Function *recorder_function_by_id(const struct recorder *recorder, uint32_t id)
{
	return recorder->functions_by_id->pdata[id];
}

uint32_t recorder_variant(struct recorder *recorder, uint32_t device, const Acu__Function *function,
			  uint32_t registers)
{
	void *key = GSIZE_TO_POINTER((size_t)device << 32 | function->id);
	GArray *known = g_hash_table_lookup(recorder->variants, key);
	guint variant = 0;

	if (!known)
		g_hash_table_insert(recorder->variants, key,
				    known = g_array_new(false, false, sizeof(registers)));
	while (variant < known->len && g_array_index(known, uint32_t, variant) != registers)
		variant++;
	if (variant == known->len && variant < VARIANTS_MAX)
		g_array_append_val(known, registers);
	return variant;
}

static void absence_destroy(void *data)
{
	Acu__Absence *absence = data;

	g_free(absence->columns);
	g_free(absence);
}

static gboolean has_reason(const void *absence, const void *reason)
{
	return g_str_equal(((const Acu__Absence *)absence)->reason, reason);
}

static GPtrArray *group_absences(const char **reasons, size_t count)
{
	GPtrArray *absences = g_ptr_array_new_with_free_func(absence_destroy);

	for (size_t column = 0; column < count; column++) {
		Acu__Absence *absence;
		guint index;

		if (!reasons[column])
			continue;
		if (g_ptr_array_find_with_equal_func(absences, reasons[column], has_reason,
						     &index)) {
			absence = absences->pdata[index];
		} else {
			absence = g_new(Acu__Absence, 1);
			acu__absence__init(absence);
			absence->reason = (char *)reasons[column];
			absence->columns = g_new(uint32_t, count);
			g_ptr_array_add(absences, absence);
		}
		absence->columns[absence->n_columns++] = column;
	}
	return absences;
}

static void count_incomplete(struct recorder *recorder, const char *missing_reason)
{
	size_t count = GPOINTER_TO_SIZE(
		g_tree_lookup(recorder->launches_by_missing_reason, missing_reason));

	if (count || g_tree_nnodes(recorder->launches_by_missing_reason) < NOTES_MAX)
		g_tree_insert(recorder->launches_by_missing_reason,
			      (char *)g_intern_string(missing_reason), GSIZE_TO_POINTER(count + 1));
}

uint32_t recorder_stall_reason(struct recorder *recorder, const char *name)
{
	g_autofree char *valid_name = g_utf8_make_valid(name, -1);
	Acu__StallReason reason = ACU__STALL_REASON__INIT;

	if (g_ptr_array_find_with_equal_func(recorder->stall_reasons, valid_name, g_str_equal,
					     &reason.id))
		return reason.id;
	reason.id = recorder->stall_reasons->len;
	reason.name = g_steal_pointer(&valid_name);
	g_ptr_array_add(recorder->stall_reasons, reason.name);
	RECORD(recorder, STALL_REASON, stall_reason, &reason);
	return reason.id;
}

void recorder_use_function(struct recorder *recorder, const Acu__Function *function)
{
	if (g_hash_table_add(recorder->recorded_functions, (void *)function))
		RECORD(recorder, FUNCTION, function, (Acu__Function *)function);
}

static Acu__SourceCounters *make_source_counters(struct recorder *recorder,
						 const struct finished_launch *finished,
						 const char *shortfalls[2])
{
	const struct source_plan *plan = &finished->device->source;
	struct source_counters source = { 0 };

	if (finished->source)
		source_counters_add(&source, finished->source);
	if (plan->why_no_counts && !source.counts.is_read)
		source.counts.missing_reason = plan->why_no_counts;
	if (plan->why_no_warp_samples && !source.samples.is_read)
		source.samples.missing_reason = plan->why_no_warp_samples;
	source_counters_explain(&source, finished->measurement.missing_reason);
	source_counters_explain(&source, "it was not run again for this");
	shortfalls[0] = source.counts.has_failed ? source.counts.missing_reason : NULL;
	shortfalls[1] = source.samples.has_failed ? source.samples.missing_reason : NULL;
	for (guint i = 0; source.entries && i < source.entries->len; i++)
		recorder_use_function(
			recorder, g_array_index(source.entries, struct source_entry, i).function);

	Acu__SourceCounters *message = source_counters_to_message(&source);
	source_counters_finish(&source);
	return message;
}

static void tell_of_launch(struct recorder *recorder, const Acu__Function *function, uint64_t id,
			   unsigned passes)
{
	recorder_progress(recorder, "Profiling \"%s\" - %" PRIu64 ": %u pass%s", function->name, id,
			  passes, passes == 1 ? "" : "es");
}

struct finished_launch finished_launch_copy(const struct finished_launch *launch)
{
	struct finished_launch copy = *launch;

	copy.measurement = (struct measurement){ message_copy(&launch->measurement.launch->base),
						 .missing_reason = "" };
	copy.ranges = launch->ranges ? message_copy(&launch->ranges->base) : NULL;
	copy.source = NULL;
	copy.series = NULL;
	return copy;
}

void finished_launch_free_copy(struct finished_launch *copy)
{
	message_free((void *)copy->measurement.launch);
	message_free((void *)copy->ranges);
}

void recorder_announce(struct recorder *recorder, struct finished_launch *launch, unsigned passes)
{
	if (recorder->last)
		return;
	launch->is_announced = true;
	launch->id = recorder->next_kernel_id++;
	tell_of_launch(recorder, launch->function, launch->id, passes);
}

uint64_t recorder_id_of(const struct recorder *recorder, const struct finished_launch *launch)
{
	return launch->is_announced ? launch->id : recorder->next_kernel_id;
}

static void record_launch(struct recorder *recorder, const struct launch_record *record,
			  bool is_announced)
{
	Acu__Kernel *kernel = record->kernel;

	for (size_t i = 0; i < COUNT_OF(record->shortfalls); i++)
		if (record->shortfalls[i])
			count_incomplete(recorder, record->shortfalls[i]);
	recorder_use_function(recorder, record->function);
	recorder->kernel_count++;
	if (!is_announced)
		kernel->id = recorder->next_kernel_id++;
	RECORD(recorder, KERNEL, kernel, kernel);
	if (!is_announced && !recorder->is_quiet)
		tell_of_launch(recorder, record->function, kernel->id, kernel->passes);
}

static Acu__Series *make_series(struct recorder *recorder, const struct finished_launch *finished)
{
	const char *missing_reason = finished->measurement.missing_reason;
	Acu__Series *series = series_to_message(
		finished->series, finished->device->series, finished->measurement.launch,
		missing_reason && *missing_reason ? missing_reason : "it was not replayed");

	for (size_t i = 0; i < series->n_tracks; i++)
		if (*series->tracks[i]->absence)
			recorder_note(recorder, false, "Some series over time are missing: %s.",
				      series->tracks[i]->absence);
	return series;
}

void recorder_kernel(struct recorder *recorder, const struct finished_launch *finished)
{
	const Acu__Launch *launch = finished->measurement.launch;
	const char *missing_reason = finished->measurement.missing_reason;
	size_t count = finished->device->available->len;
	g_autofree double *values = g_new(double, count);
	g_autofree const char **reasons = g_new(const char *, count);
	Acu__Kernel kernel = ACU__KERNEL__INIT;
	struct launch_record record = { &kernel, .function = finished->function };

	evaluator_run(finished->device->evaluator, &finished->measurement, values, reasons);
	g_autoptr(GPtrArray) absences = group_absences(reasons, count);
	if (!finished->is_short_by_design &&
	    g_ptr_array_find_with_equal_func(absences, missing_reason, has_reason, NULL))
		record.shortfalls[0] = missing_reason;
	if (finished->device->source.is_made)
		kernel.source_counters =
			make_source_counters(recorder, finished, record.shortfalls + 1);
	if (finished->device->series)
		kernel.series = make_series(recorder, finished);
	if (finished->ranges) {
		kernel.n_ranges = finished->ranges->n_ranges;
		kernel.ranges = finished->ranges->ranges;
	}
	kernel.id = finished->id;
	kernel.process = finished->process;
	kernel.device = finished->device->id;
	kernel.function = finished->function->id;
	kernel.registers =
		variant_registers(launch->resources ? launch->resources->registers_per_thread : 0);
	kernel.variant =
		recorder_variant(recorder, kernel.device, finished->function, kernel.registers);
	kernel.caller = launch->caller;
	kernel.context = launch->context;
	kernel.stream = launch->stream;
	kernel.n_grid = launch->n_grid;
	kernel.grid = launch->grid;
	kernel.n_block = launch->n_block;
	kernel.block = launch->block;
	kernel.thread_count = launch->n_grid ? 0 : launch->thread_count;
	kernel.unit = launch->unit;
	kernel.kernel_count = launch->kernel_count;
	kernel.passes = finished->passes;
	kernel.source_launches = finished->source_launches;
	kernel.undisturbed_ns = finished->undisturbed_ns;
	kernel.borrowed_columns = g_new(uint32_t, count);
	for (size_t i = 0; finished->measurement.is_borrowed && i < count; i++)
		if (evaluator_is_borrowed(finished->device->evaluator, i))
			kernel.borrowed_columns[kernel.n_borrowed_columns++] = i;
	kernel.identical_launch = kernel.n_borrowed_columns ? finished->identical_launch : 0;
	kernel.is_under_mps = finished->device->is_under_mps;
	kernel.n_values = count;
	kernel.values = values;
	kernel.n_absences = absences->len;
	kernel.absences = (Acu__Absence **)absences->pdata;
	if (recorder->last)
		last_launches_add(recorder->last, &record);
	else
		record_launch(recorder, &record, finished->is_announced);
	message_free(kernel.source_counters);
	message_free(kernel.series);
	g_free(kernel.borrowed_columns);
}

static gboolean note_missing_reason(void *reason, void *count, void *data)
{
	struct recorder *recorder = data;

	recorder_note(recorder, false, "%zu of %" PRIu64 " launches lack some values: %s.",
		      GPOINTER_TO_SIZE(count), recorder->kernel_count, (char *)reason);
	return false;
}

void recorder_summarise(struct recorder *recorder)
{
	const GList *held = recorder->last ? last_launches_list(recorder->last) : NULL;

	for (; held; held = held->next)
		record_launch(recorder, held->data, false);
	g_tree_foreach(recorder->launches_by_missing_reason, note_missing_reason, recorder);
}
