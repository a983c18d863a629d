#include "daemon/user/worker/neighbours.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/message.h"

#define COMMAND_LINE_MAX_BYTES 120
#define MISSED_NOTES_MAX 8

struct neighbours {
	struct recorder *recorder;
	/* Sets of pids, and of device numbers. */
	GHashTable *agents;
	GHashTable *shared_devices;
	/* Of Acu__WatchEvent: those that name processes of the session. */
	GPtrArray *member_events;
};

struct neighbours *neighbours_create(struct recorder *recorder)
{
	struct neighbours *neighbours = g_new(struct neighbours, 1);

	*neighbours = (struct neighbours){ recorder, g_hash_table_new(NULL, NULL),
					   g_hash_table_new(NULL, NULL),
					   g_ptr_array_new_with_free_func(message_free) };
	return neighbours;
}

void neighbours_destroy(struct neighbours *neighbours)
{
	g_hash_table_unref(neighbours->agents);
	g_hash_table_unref(neighbours->shared_devices);
	g_ptr_array_unref(neighbours->member_events);
	g_free(neighbours);
}

void neighbours_add_agent(struct neighbours *neighbours, pid_t pid)
{
	g_hash_table_add(neighbours->agents, GINT_TO_POINTER(pid));
}

static bool has_agent(const struct neighbours *neighbours, const Acu__DeviceUser *user)
{
	return g_hash_table_contains(neighbours->agents, GUINT_TO_POINTER(user->pid));
}

static char *name_of(const Acu__DeviceUser *user)
{
	if (!user->is_same_user)
		return g_strdup("another user's");
	return g_utf8_make_valid(user->name.len ? (const char *)user->name.data : "",
				 (gssize)user->name.len);
}

/* Read here, with the user's own rights: reading it can block, and the supervisor must not. */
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

static void warn(struct neighbours *neighbours, uint32_t device, const char *list)
{
	if (!g_hash_table_add(neighbours->shared_devices, GUINT_TO_POINTER(device))) {
		recorder_note(neighbours->recorder, false, "More applications on device[%u]: %s",
			      device, list);
		return;
	}
	recorder_note(neighbours->recorder, false,
		      "Applications running on device[%u] may affect the profiling metrics.",
		      device);
	recorder_note(neighbours->recorder, false, "   Running application list: %s", list);
}

void neighbours_on_event(struct neighbours *neighbours, const Acu__WatchEvent *event)
{
	g_autoptr(GString) list = g_string_new(NULL);
	unsigned agent_count = g_hash_table_size(neighbours->agents);

	if (event->n_members)
		g_ptr_array_add(neighbours->member_events, message_copy(&event->base));
	/* A launcher such as srun has the program started by a daemon, outside acu's descendants.
	 */
	for (size_t i = 0; i < event->n_neighbours; i++)
		if (!has_agent(neighbours, event->neighbours[i]))
			append_neighbour(list, event->neighbours[i]);
	if (event->unplaced_count > agent_count)
		g_string_printf(list, "at least %u that acud cannot identify",
				event->unplaced_count - agent_count);
	if (list->len)
		warn(neighbours, event->device, list->str);
}

void neighbours_note_missed(const struct neighbours *neighbours)
{
	unsigned count = 0;

	for (guint i = 0; i < neighbours->member_events->len; i++) {
		const Acu__WatchEvent *event = neighbours->member_events->pdata[i];

		for (size_t j = 0; j < event->n_members; j++) {
			const Acu__DeviceUser *member = event->members[j];
			g_autofree char *name = name_of(member);

			if (!has_agent(neighbours, member) && count++ < MISSED_NOTES_MAX)
				recorder_note(
					neighbours->recorder, false,
					"Process %u (%s) %s device %u without acu's agent, so "
					"no launch of it is profiled. It may have been started "
					"with a cleared environment.",
					member->pid, name, member->has_ended ? "opened" : "used",
					event->device);
		}
	}
	if (count > MISSED_NOTES_MAX)
		recorder_note(neighbours->recorder, false, "So did %u more processes.",
			      count - MISSED_NOTES_MAX);
}
