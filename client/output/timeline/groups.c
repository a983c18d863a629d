#include "client/output/timeline/groups.h"

static guint group_hash(const void *data)
{
	const struct group *group = data;

	return g_direct_hash(group->process) * 31 + g_direct_hash(group->device);
}

/* The stand-ins for lost records are the same in every report. */
static gboolean group_equal(const void *first, const void *second)
{
	const struct group *a = first, *b = second;

	return a->origin == b->origin && a->process == b->process && a->device == b->device;
}

static void group_destroy(void *data)
{
	struct group *group = data;

	g_clear_pointer(&group->devices, g_ptr_array_unref);
	allocated_finish(&group->allocated);
	g_free(group);
}

void groups_init(struct groups *groups)
{
	groups->all = g_hash_table_new_full(group_hash, group_equal, group_destroy, NULL);
	groups->processes = g_ptr_array_new();
	groups->devices = g_ptr_array_new();
}

void groups_finish(struct groups *groups)
{
	g_ptr_array_unref(groups->processes);
	g_ptr_array_unref(groups->devices);
	g_hash_table_unref(groups->all);
}

static struct group *add(struct groups *groups, GPtrArray *siblings, const struct group *key)
{
	struct group *group = g_memdup2(key, sizeof(*key));

	group->devices = key->device ? NULL : g_ptr_array_new();
	g_hash_table_add(groups->all, group);
	g_ptr_array_add(siblings, group);
	return group;
}

struct group *groups_find_or_add(struct groups *groups, const struct trace_site *site)
{
	const struct group key = { site->origin, site->process, .device = site->device };
	struct group *group = g_hash_table_lookup(groups->all, &key);

	if (group)
		return group;

	const struct group process_key = { site->origin, site->process, .device = NULL };
	struct group *process = g_hash_table_lookup(groups->all, &process_key);
	if (!process)
		process = add(groups, groups->processes, &process_key);
	return site->device ? add(groups, process->devices, &key) : process;
}

static int compare_ranks(const void *first, const void *second)
{
	const Acu__Rank *a = (*(struct group *const *)first)->process->rank;
	const Acu__Rank *b = (*(struct group *const *)second)->process->rank;

	return a && b ? (a->number > b->number) - (a->number < b->number) : !a - !b;
}

static void announce(struct group *group, const struct group *owner, struct event_writer *writer)
{
	const Acu__Process *process = group->process;
	g_autoptr(GString) name = g_string_new(NULL);

	if (process->rank)
		g_string_append_printf(name, "Rank %u: ", process->rank->number);
	g_string_append_printf(name, "[%u] %s@%s", process->pid, process->name,
			       report_host(group->origin->report, group->process));
	if (group->device)
		g_string_append_printf(name, ", device %u (%s)", group->device->index,
				       group->device->name);
	else
		g_string_append(name, ", threads");
	group->pid = event_add_process(writer, name->str);
	group->process_pid = owner->pid;
}

void groups_announce(struct groups *groups, struct event_writer *writer)
{
	g_ptr_array_sort(groups->processes, compare_ranks);
	for (guint i = 0; i < groups->processes->len; i++) {
		struct group *process = groups->processes->pdata[i];

		announce(process, process, writer);
		for (guint j = 0; j < process->devices->len; j++)
			announce(process->devices->pdata[j], process, writer);
		g_ptr_array_extend(groups->devices, process->devices, NULL, NULL);
	}
}
