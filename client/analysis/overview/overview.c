#include "client/analysis/overview/overview.h"

#include <math.h>

#include "client/analysis/profile/labels.h"
#include "client/code/owner.h"
#include "client/report/caller.h"
#include "proto/message.h"

#define FURTHER_ROWS "(all further ones)"
#define PATH_MAX_BYTES 1024
#define LAUNCHERS_MAX 256

static void row_destroy(void *data)
{
	struct overview_row *row = data;

	for (int kind = 0; kind < LAUNCHER_KIND_COUNT; kind++)
		g_hash_table_unref(row->launchers[kind]);
	g_array_unref(row->findings);
	g_array_unref(row->members);
	g_free(row);
}

void overview_init(struct overview *overview)
{
	*overview =
		(struct overview){ .namesake_counts = g_hash_table_new(NULL, NULL),
				   .caller_rows = g_hash_table_new_full(NULL, NULL, NULL, g_free),
				   .strings = g_string_chunk_new(BUFSIZ) };
	for (int grouping = 0; grouping < GROUPING_COUNT; grouping++) {
		overview->rows[grouping] = g_ptr_array_new_with_free_func(row_destroy);
		overview->rows_by_name[grouping] = g_hash_table_new(g_str_hash, g_str_equal);
	}
}

void overview_finish(struct overview *overview)
{
	for (int grouping = 0; grouping < GROUPING_COUNT; grouping++) {
		g_ptr_array_unref(overview->rows[grouping]);
		g_hash_table_unref(overview->rows_by_name[grouping]);
	}
	g_hash_table_unref(overview->namesake_counts);
	g_hash_table_unref(overview->caller_rows);
	g_string_chunk_free(overview->strings);
}

const char *overview_keep(struct overview *overview, const char *text)
{
	return text ? g_string_chunk_insert_const(overview->strings, text) : NULL;
}

Acu__TimeSplit *time_split_to_message(const struct time_split *time)
{
	Acu__TimeSplit message = ACU__TIME_SPLIT__INIT;
	uint64_t parts_ns[TIME_PART_COUNT];

	for (int part = 0; part < TIME_PART_COUNT; part++)
		parts_ns[part] = (uint64_t)fmax(time->ns[part], 0);
	message.n_parts_ns = TIME_PART_COUNT;
	message.parts_ns = parts_ns;
	message.steady_launches = time->steady_launches;
	message.steady_launches_ns = (uint64_t)time->steady_launches_ns;
	message.long_pause_count = time->long_pause_count;
	message.longest_pause_ns = (uint64_t)time->longest_pause_ns;
	message.user_count = time->user_count;
	return message_copy(&message.base);
}

static void add_time_split(struct time_split *time, const Acu__TimeSplit *more)
{
	for (size_t part = 0; part < MIN(more->n_parts_ns, TIME_PART_COUNT); part++)
		time->ns[part] += (double)more->parts_ns[part];
	time->steady_launches += more->steady_launches;
	time->steady_launches_ns += (double)more->steady_launches_ns;
	time->long_pause_count += more->long_pause_count;
	time->longest_pause_ns = fmax(time->longest_pause_ns, (double)more->longest_pause_ns);
	time->user_count += more->user_count;
}

void overview_note_report(struct overview *overview, const struct report *report, const char *name)
{
	const Acu__Session *session = report->session;
	g_autoptr(GString) command = g_string_new(NULL);

	overview->tracks_ranges |= session->settings && session->settings->track_ranges;
	overview->tracks_callers |= session->settings && session->settings->track_callers;
	g_hash_table_remove_all(overview->caller_rows);
	overview->is_top = session->traced_time && (overview->is_top || !overview->report_count);
	if (overview->is_top)
		add_time_split(&overview->time, session->traced_time);
	if (overview->report_count++)
		return;
	overview->is_block = session->is_block;
	overview->attached_pid = session->attached_pid;
	overview->time.has_no_start = session->attached_pid != 0;
	for (size_t i = 0; i < session->n_command; i++)
		format_append_word(command, session->command[i]);
	overview->command = overview_keep(overview, command->str);
	overview->report = overview_keep(overview, name);
}

static struct overview_row *find_row(struct overview *overview, enum grouping grouping,
				     const char *name, const Acu__Function *function)
{
	GHashTable *by_name = overview->rows_by_name[grouping];
	struct overview_row *row = g_hash_table_lookup(by_name, name);
	bool is_further = !row && *name && g_hash_table_size(by_name) >= OVERVIEW_ROWS_MAX;

	if (row || (is_further && (row = g_hash_table_lookup(by_name, FURTHER_ROWS))))
		return row;
	row = g_new(struct overview_row, 1);
	*row = (struct overview_row){
		.name = overview_keep(overview, is_further ? FURTHER_ROWS : name),
		.findings = g_array_new(false, false, sizeof(struct finding)),
		.members = g_array_new(false, false, sizeof(struct member)),
	};
	for (int kind = 0; kind < LAUNCHER_KIND_COUNT; kind++)
		row->launchers[kind] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (function) {
		row->function = is_further ? row->name : overview_keep(overview, function->name);
		row->owner = is_further ? NULL : owner_of(function).name;
	}
	g_hash_table_insert(by_name, (char *)row->name, row);
	g_ptr_array_add(overview->rows[grouping], row);
	return row;
}

struct overview_row *overview_find_kernel(struct overview *overview, const Acu__Function *function,
					  uint32_t variant)
{
	g_autofree char *name =
		variant ? g_strdup_printf("%s, variant %u", function->demangled, variant + 1)
			: NULL;

	return find_row(overview, GROUPING_KERNEL, name ? name : function->demangled, function);
}

struct overview_row *overview_find_range(struct overview *overview,
					 const struct overview_row *outer, const char *domain,
					 const char *name)
{
	bool has_room = outer && strlen(outer->name) < PATH_MAX_BYTES;
	g_autofree char *path = g_strconcat(has_room ? outer->name
					    : outer  ? "..."
						     : "",
					    outer ? "/" : "", domain, *domain ? "@" : "",
					    *name ? name : "(unnamed)", NULL);

	return find_row(overview, GROUPING_RANGE, path, NULL);
}

void figures_add(struct figures *sum, const struct figures *more)
{
	sum->launch_count += more->launch_count;
	sum->timed_count += more->timed_count;
	sum->time_ns += more->time_ns;
	for (int bound = 0; bound < BOUND_COUNT; bound++)
		sum->bound_ns[bound] += more->bound_ns[bound];
	sum->saving_ns += more->saving_ns;
	sum->counted_ns += more->counted_ns;
	sum->dram_bytes += more->dram_bytes;
	for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
		sum->operations[kind] += more->operations[kind];
}

/* What a caller's launches count towards. The rows of kernels and ranges are left out. */
struct caller_rows {
	struct overview_row *rows[GROUPING_COUNT];
	const char *launchers[GROUPING_COUNT];
};

static const char *keep_taken(struct overview *overview, char *text)
{
	const char *kept = overview_keep(overview, text);

	g_free(text);
	return kept;
}

static const struct caller_rows *find_caller(struct overview *overview, const Acu__Caller *caller)
{
	struct caller_rows *found = g_hash_table_lookup(overview->caller_rows, caller);

	if (found)
		return found;

	g_autofree char *operator_name = caller_operator(caller);
	g_autofree char *line = caller_line(caller, true);
	found = g_new0(struct caller_rows, 1);
	found->rows[GROUPING_OPERATOR] =
		find_row(overview, GROUPING_OPERATOR, operator_name ? operator_name : "", NULL);
	found->rows[GROUPING_MODULE] =
		find_row(overview, GROUPING_MODULE, caller ? caller->module : "", NULL);
	found->rows[GROUPING_LINE] = find_row(overview, GROUPING_LINE, line ? line : "", NULL);
	if (line && g_str_equal(found->rows[GROUPING_LINE]->name, line))
		found->rows[GROUPING_LINE]->short_name =
			keep_taken(overview, caller_line(caller, false));
	for (int grouping = 0; grouping < GROUPING_COUNT; grouping++)
		found->launchers[grouping] =
			keep_taken(overview, caller_brief(caller, grouping != GROUPING_OPERATOR,
							  grouping != GROUPING_LINE));
	g_hash_table_insert(overview->caller_rows, (void *)caller, found);
	return found;
}

static void add_launcher(GHashTable *launchers, const char *launcher, double time_ns)
{
	double *launched_ns = launcher ? g_hash_table_lookup(launchers, launcher) : NULL;

	if (launcher && !launched_ns && g_hash_table_size(launchers) < LAUNCHERS_MAX)
		g_hash_table_insert(launchers, (char *)launcher, launched_ns = g_new0(double, 1));
	if (launched_ns)
		*launched_ns += time_ns;
}

void overview_add(struct overview *overview, struct overview_row *kernel,
		  struct overview_row *range, const Acu__Caller *caller,
		  const struct figures *launch, bool is_listed)
{
	struct caller_rows all = *find_caller(overview, caller);
	const struct member member = { launch->timed_count ? launch->time_ns : NAN,
				       overview_launch_number(overview) };

	all.rows[GROUPING_KERNEL] = kernel;
	all.rows[GROUPING_RANGE] = range ? range : find_row(overview, GROUPING_RANGE, "", NULL);
	for (int grouping = 0; grouping < GROUPING_COUNT; grouping++) {
		struct overview_row *row = all.rows[grouping];

		figures_add(&row->figures, launch);
		add_launcher(row->launchers[LAUNCHER_CALLER], all.launchers[grouping],
			     launch->time_ns);
		if (is_listed)
			g_array_append_val(row->members, member);
	}
	figures_add(&overview->total, launch);
	add_launcher(kernel->launchers[LAUNCHER_RANGE], range ? range->name : NULL,
		     launch->time_ns);
}

/* The few launches that --top has profiled stand for all that it has traced. */
static void scale_to_trace(struct overview_row *row)
{
	struct figures *figures = &row->figures;
	double by_time = figures->time_ns > 0 ? row->traced_ns / figures->time_ns : 0;

	figures->launch_count = figures->timed_count = row->traced_count;
	figures->time_ns = row->traced_ns;
	for (int bound = 0; bound < BOUND_COUNT; bound++)
		figures->bound_ns[bound] *= by_time;
	figures->saving_ns *= by_time;
	figures->counted_ns *= by_time;
	figures->dram_bytes *= by_time;
	for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
		figures->operations[kind] *= by_time;
	for (guint i = 0; i < row->findings->len; i++)
		g_array_index(row->findings, struct finding, i).stake_ns *= by_time;
}

static int compare_rows(const void *first, const void *second)
{
	const struct overview_row *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->figures.time_ns < b->figures.time_ns) -
	       (a->figures.time_ns > b->figures.time_ns);
}

void overview_conclude(struct overview *overview)
{
	GPtrArray *kernels = overview->rows[GROUPING_KERNEL],
		  *ranges = overview->rows[GROUPING_RANGE];

	overview->profiled_ns = overview->total.time_ns;
	overview->total = (struct figures){ 0 };
	for (guint i = 0; i < kernels->len; i++) {
		struct overview_row *row = kernels->pdata[i];

		if (row->traced_count)
			scale_to_trace(row);
		figures_add(&overview->total, &row->figures);
	}
	overview->whole_ns = MAX(overview->whole_ns, overview->total.time_ns);
	for (guint i = ranges->len; i-- > 0;)
		if (!((struct overview_row *)ranges->pdata[i])->figures.launch_count)
			g_ptr_array_remove_index_fast(ranges, i);
	g_hash_table_remove_all(overview->rows_by_name[GROUPING_RANGE]);
	for (int grouping = 0; grouping < GROUPING_COUNT; grouping++)
		g_ptr_array_sort(overview->rows[grouping], compare_rows);
}

/* Drops outer modules until the path fits, as a layer's number is in its middle. */
static char *shorten_module(const char *path, size_t columns)
{
	const char *rest = path;

	while (format_width(rest) + (rest == path ? 0 : strlen("...")) > columns &&
	       strchr(rest, '.'))
		rest = strchr(rest, '.') + 1;
	return g_strconcat(rest == path ? "" : "...", rest, NULL);
}

GPtrArray *overview_label_rows(const struct overview *overview, enum grouping grouping,
			       size_t columns)
{
	const GPtrArray *rows = overview->rows[grouping];
	g_autoptr(GArray) names = g_array_new(false, false, sizeof(struct kernel_names));
	g_autoptr(GPtrArray) shortened = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *none = g_strdup_printf("(no %s)", grouping_name(grouping));

	for (guint i = 0; i < rows->len; i++) {
		const struct overview_row *row = rows->pdata[i];
		const char *name = row->function     ? row->function
				   : row->short_name ? row->short_name
				   : *row->name      ? row->name
						     : none;

		if (grouping == GROUPING_MODULE) {
			g_ptr_array_add(shortened, shorten_module(name, columns));
			name = shortened->pdata[i];
		}
		g_array_append_vals(names, &(struct kernel_names){ name, row->name }, 1);
	}
	return labels_make(names, columns);
}

double overview_share_pct(const struct overview *overview, const struct overview_row *row)
{
	/* The other groups of --top hold only the launches that it has profiled. */
	double whole_ns =
		row->function || overview->is_trace ? overview->whole_ns : overview->profiled_ns;

	return whole_ns > 0 ? 100 * row->figures.time_ns / whole_ns : NAN;
}

bool overview_has_groups(const struct overview *overview, enum grouping grouping)
{
	const GPtrArray *rows = overview->rows[grouping];

	return rows->len > 1 || (rows->len && *((struct overview_row *)*rows->pdata)->name);
}

const char *overview_launcher(const struct overview_row *row, enum launcher_kind kind)
{
	const char *best = NULL;
	double most_ns = -1;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, row->launchers[kind]);
	for (void *name, *value; g_hash_table_iter_next(&iterator, &name, &value);) {
		double own_ns = *(double *)value;

		if (!best || own_ns > most_ns || (own_ns == most_ns && strcmp(name, best) < 0)) {
			best = name;
			most_ns = own_ns;
		}
	}
	return best;
}

static int compare_members(const void *first, const void *second)
{
	const struct member *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

const struct member *overview_typical(const struct overview_row *row)
{
	g_autoptr(GPtrArray) timed = g_ptr_array_new();

	for (guint i = 0; i < row->members->len; i++) {
		struct member *member = &g_array_index(row->members, struct member, i);

		if (!isnan(member->time_ns))
			g_ptr_array_add(timed, member);
	}
	g_ptr_array_sort(timed, compare_members);
	return timed->len ? timed->pdata[(timed->len - 1) / 2] : NULL;
}

enum bound figures_bound(const struct figures *figures)
{
	enum bound most = 0;

	for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
		if (figures->bound_ns[bound] > figures->bound_ns[most])
			most = bound;
	return figures->bound_ns[most] > 0 ? most : BOUND_COUNT;
}

double figures_roof_pct(const struct figures *figures)
{
	double bounded_ns = 0;

	for (int bound = 0; bound < BOUND_COUNT; bound++)
		bounded_ns += figures->bound_ns[bound];
	return bounded_ns > 0 ? 100 * (1 - figures->saving_ns / bounded_ns) : NAN;
}

const char *grouping_name(enum grouping grouping)
{
	static const char *const names[GROUPING_COUNT] = { "kernel", "operator", "module", "line",
							   "range" };

	return names[grouping];
}

const char *bound_name(const struct overview *overview, enum bound bound)
{
	static const char *const names[BOUND_COUNT + 1] = { "DRAM",    "LLC",      "L1",
							    "memory",  "tensor",   "FP64",
							    "compute", "overhead", "small grid",
							    "latency" };

	return bound == BOUND_LLC && overview->is_nvidia ? "L2" : names[bound];
}

double time_split_steady_ns(const struct time_split *time)
{
	double sum = 0;

	for (int part = 0; part < TIME_START_UP; part++)
		sum += time->ns[part];
	return sum;
}
