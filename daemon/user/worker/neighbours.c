#include "daemon/user/worker/neighbours.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/message.h"

#define COMMAND_LINE_MAX_BYTES 120
#define MISSED_NOTES_MAX 8

struct company {
	struct recorder *recorder;
	/* Sets of pids, and of device numbers. */
	GHashTable *agents;
	GHashTable *shared_devices;
	/* Of Acu__WatchEvent: those that name processes of the session. */
	GPtrArray *sightings;
};

struct company *company_create(struct recorder *recorder)
{
	struct company *company = g_new(struct company, 1);

	*company = (struct company){ recorder, g_hash_table_new(NULL, NULL),
				     g_hash_table_new(NULL, NULL),
				     g_ptr_array_new_with_free_func(message_free) };
	return company;
}

void company_destroy(struct company *company)
{
	g_hash_table_unref(company->agents);
	g_hash_table_unref(company->shared_devices);
	g_ptr_array_unref(company->sightings);
	g_free(company);
}

void company_add_agent(struct company *company, pid_t pid)
{
	g_hash_table_add(company->agents, GINT_TO_POINTER(pid));
}

static bool has_agent(const struct company *company, const Acu__DeviceUser *user)
{
	return g_hash_table_contains(company->agents, GUINT_TO_POINTER(user->pid));
}

static char *name_of(const Acu__DeviceUser *user)
{
	if (!user->is_same_user)
		return g_strdup("another user's");
	return g_utf8_make_valid(user->name.len ? (const char *)user->name.data : "",
				 (gssize)user->name.len);
}

/* Read here, with the user's own rights: reading it can block, and the monitor must not. */
static char *command_line_of(const Acu__DeviceUser *user)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", user->pid);
	int fd = user->is_same_user && !user->has_ended ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char text[COMMAND_LINE_MAX_BYTES + 1];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));

	if (fd >= 0)
		close(fd);
	if (length <= 1)
		return name_of(user);
	for (ssize_t i = 0; i < length; i++)
		text[i] = text[i] ? text[i] : ' ';

	/* The last byte ends the last word, or else shows that there is more. */
	g_autofree char *valid = g_utf8_make_valid(text, length - 1);
	return g_strconcat(valid, length == sizeof(text) ? "..." : "", NULL);
}

static void append_neighbour(GString *list, const Acu__DeviceUser *user)
{
	g_autofree char *command = command_line_of(user);

	if (list->len)
		g_string_append(list, ", ");
	if (user->pid)
		g_string_append_printf(list, "%u (%s)", user->pid, command);
	else
		g_string_append(list, "one outside this container");
	if (user->has_ended)
		g_string_append(list, " for a moment");
}

static void warn(struct company *company, uint32_t device, const char *list)
{
	if (!g_hash_table_add(company->shared_devices, GUINT_TO_POINTER(device))) {
		recorder_note(company->recorder, false, "More applications on device[%u]: %s",
			      device, list);
		return;
	}
	recorder_note(company->recorder, false,
		      "Applications running on device[%u] may affect the profiling metrics.",
		      device);
	recorder_note(company->recorder, false, "   Running application list: %s", list);
}

void company_on_event(struct company *company, const Acu__WatchEvent *event)
{
	g_autoptr(GString) list = g_string_new(NULL);
	unsigned agent_count = g_hash_table_size(company->agents);

	if (event->n_members)
		g_ptr_array_add(company->sightings, message_copy(&event->base));
	/* A launcher such as srun has the program started by a daemon, outside acu's descendants.
	 */
	for (size_t i = 0; i < event->n_neighbours; i++)
		if (!has_agent(company, event->neighbours[i]))
			append_neighbour(list, event->neighbours[i]);
	if (event->unplaced_count > agent_count)
		g_string_printf(list, "at least %u that acud cannot identify",
				event->unplaced_count - agent_count);
	if (list->len)
		warn(company, event->device, list->str);
}

void company_note_missed(const struct company *company)
{
	unsigned count = 0;

	for (guint i = 0; i < company->sightings->len; i++) {
		const Acu__WatchEvent *event = company->sightings->pdata[i];

		for (size_t j = 0; j < event->n_members; j++) {
			const Acu__DeviceUser *member = event->members[j];
			g_autofree char *name = name_of(member);

			if (!has_agent(company, member) && count++ < MISSED_NOTES_MAX)
				recorder_note(
					company->recorder, false,
					"Process %u (%s) %s device %u without acu's agent, so "
					"no launch of it is profiled. It may have been started "
					"with a cleared environment.",
					member->pid, name, member->has_ended ? "opened" : "used",
					event->device);
		}
	}
	if (count > MISSED_NOTES_MAX)
		recorder_note(company->recorder, false, "So did %u more processes.",
			      count - MISSED_NOTES_MAX);
}
