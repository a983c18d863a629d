#include "client/analysis/overview/device_time.h"

#include "client/analysis/trace/busy_time.h"
#include "proto/support/hash.h"

/* A main kernel has this much of all kernels' time, or else the most. */
#define MAIN_SHARE 0.05

static const char *const loading_calls[] = { "cuModuleLoad", "cuLibraryLoad", "cudaLibraryLoad",
					     "clBuildProgram", "clCompileProgram" };

/* One process on one device. */
struct user {
	const Acu__Device *device;
	bool is_steady;
	/* Of the kernels; of those and communication; and of all work. */
	struct coverage covered[TIME_COPIES + 1];
	/* A set of hashes of the kernels that it has launched. A tuner compiles each variant. */
	GHashTable *launched;
};

struct process {
	uint64_t first_ns;
	uint64_t last_load_ns;
	/* When the last time without collection ends. */
	uint64_t gap_end_ns;
	GArray *users;
};

struct device_time {
	struct time_split *split;
	/* Of a double by mangled name, and of struct process by its record. */
	GHashTable *kernel_ns;
	GHashTable *processes;
	double all_kernels_ns;
	double greatest_ns;
};

static void user_clear(void *user)
{
	g_hash_table_unref(((struct user *)user)->launched);
}

static void process_destroy(void *data)
{
	g_array_unref(((struct process *)data)->users);
	g_free(data);
}

struct device_time *device_time_create(struct time_split *split)
{
	struct device_time *device_time = g_new0(struct device_time, 1);

	device_time->split = split;
	device_time->kernel_ns = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	device_time->processes = g_hash_table_new_full(NULL, NULL, NULL, process_destroy);
	return device_time;
}

void device_time_destroy(struct device_time *device_time)
{
	g_hash_table_unref(device_time->kernel_ns);
	g_hash_table_unref(device_time->processes);
	g_free(device_time);
}

void device_time_expect(struct device_time *device_time, const struct trace_event *event)
{
	const Acu__Function *function = event->site->function;

	if (!function)
		return;

	double *own_ns = g_hash_table_lookup(device_time->kernel_ns, function->mangled);
	if (!own_ns)
		g_hash_table_insert(device_time->kernel_ns, function->mangled,
				    own_ns = g_new0(double, 1));
	*own_ns += (double)event->duration_ns;
	device_time->all_kernels_ns += (double)event->duration_ns;
	device_time->greatest_ns = MAX(device_time->greatest_ns, *own_ns);
}

static struct process *find_process(struct device_time *device_time,
				    const struct trace_event *event)
{
	struct process *process = g_hash_table_lookup(device_time->processes, event->site->process);

	if (process)
		return process;
	process = g_new0(struct process, 1);
	process->first_ns = event->start_ns;
	process->users = g_array_new(false, true, sizeof(struct user));
	g_array_set_clear_func(process->users, user_clear);
	g_hash_table_insert(device_time->processes, (void *)event->site->process, process);
	return process;
}

static struct user *find_user(struct process *process, const Acu__Device *device)
{
	GArray *users = process->users;

	for (guint i = 0; i < users->len; i++)
		if (g_array_index(users, struct user, i).device == device)
			return &g_array_index(users, struct user, i);
	g_array_append_vals(users,
			    &(struct user){ device, .launched = g_hash_table_new(NULL, NULL) }, 1);
	return &g_array_index(users, struct user, users->len - 1);
}

/* A program without kernels is at work from its first copy on. */
static bool begins_steady_work(const struct device_time *device_time, const Acu__Function *function)
{
	if (device_time->split->has_no_start)
		return true;
	if (!function)
		return !g_hash_table_size(device_time->kernel_ns);
	return *(double *)g_hash_table_lookup(device_time->kernel_ns, function->mangled) >=
	       MIN(MAIN_SHARE * device_time->all_kernels_ns, device_time->greatest_ns);
}

static void add_pause(struct time_split *split, const struct process *process, uint64_t start_ns,
		      uint64_t end_ns, bool ends_in_first_launch)
{
	/* The device may have worked while nothing was recorded. */
	if (end_ns <= start_ns || process->gap_end_ns > start_ns)
		return;

	double pause_ns = (double)(end_ns - start_ns);
	if (ends_in_first_launch || process->last_load_ns > start_ns) {
		split->ns[TIME_START_UP] += pause_ns;
	} else if (pause_ns < LONG_PAUSE_NS) {
		split->ns[TIME_SHORT_PAUSES] += pause_ns;
	} else {
		split->ns[TIME_LONG_PAUSES] += pause_ns;
		split->long_pause_count++;
		split->longest_pause_ns = MAX(split->longest_pause_ns, pause_ns);
	}
}

/* Communication counts only where no kernel hides it, and copies where neither does. */
static void add_work(struct time_split *split, struct user *user, const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	enum time_part own = !site->function                  ? TIME_COPIES
			     : site->record->is_communication ? TIME_COMMUNICATION
							      : TIME_KERNELS;

	for (enum time_part part = own; part <= TIME_COPIES; part++) {
		uint64_t before_ns = user->covered[part].covered_ns;

		coverage_add(&user->covered[part], event->start_ns, event->duration_ns);

		double more_ns = (double)(user->covered[part].covered_ns - before_ns);
		split->ns[part] += more_ns;
		if (part < TIME_COPIES)
			split->ns[part + 1] -= more_ns;
	}
	if (site->function) {
		split->steady_launches++;
		split->steady_launches_ns += (double)event->duration_ns;
	}
}

void device_time_add(struct device_time *device_time, const struct trace_event *event)
{
	const struct trace_site *site = event->site;
	struct process *process = find_process(device_time, event);
	struct time_split *split = device_time->split;

	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP)
		process->gap_end_ns =
			MAX(process->gap_end_ns, event->start_ns + event->duration_ns);
	for (size_t i = 0; !site->device && i < G_N_ELEMENTS(loading_calls); i++)
		if (g_str_has_prefix(site->name, loading_calls[i]))
			process->last_load_ns = event->start_ns;
	if (!trace_kind_is_device_work(site->record->kind))
		return;

	struct user *user = find_user(process, site->device);
	uint64_t kernel = hash_number(hash_number(HASH_START, (uintptr_t)site->function),
				      site->record->variant);
	bool is_first =
		site->function && g_hash_table_add(user->launched, GSIZE_TO_POINTER(kernel));
	if (user->is_steady) {
		add_pause(split, process, user->covered[TIME_COPIES].end_ns, event->start_ns,
			  is_first && !split->has_no_start);
	} else if (begins_steady_work(device_time, site->function)) {
		user->is_steady = true;
		split->user_count++;
		if (!split->has_no_start)
			split->ns[TIME_START_UP] +=
				(double)(event->start_ns - MIN(process->first_ns, event->start_ns));
	}
	if (user->is_steady)
		add_work(split, user, event);
}
