#include "daemon/root/watch/notifier.h"

#include "proto/message.h"

#define MEMBERS_MAX 4096
#define NEIGHBOURS_MAX 64

/* What the worker knows of one device. */
struct told {
	bool is_measured;
	bool has_mps;
	/* Sets of pids. */
	GHashTable *members;
	GHashTable *neighbours;
	unsigned unplaced_count;
};

struct notifier {
	const struct caller *caller;
	/* Of struct told, by UUID. */
	GHashTable *devices;
};

struct news {
	/* Of Acu__DeviceUser. */
	GPtrArray *members;
	GPtrArray *neighbours;
	bool wants_neighbours;
};

static void told_destroy(void *data)
{
	struct told *told = data;

	g_hash_table_unref(told->members);
	g_hash_table_unref(told->neighbours);
	g_free(told);
}

struct notifier *notifier_create(const struct caller *caller)
{
	struct notifier *notifier = g_new(struct notifier, 1);

	*notifier = (struct notifier){ caller, g_hash_table_new_full(g_str_hash, g_str_equal,
								     g_free, told_destroy) };
	return notifier;
}

void notifier_destroy(struct notifier *notifier)
{
	g_hash_table_unref(notifier->devices);
	g_free(notifier);
}

static struct told *told_of(struct notifier *notifier, const struct occupancy *occupancy)
{
	struct told *told = g_hash_table_lookup(notifier->devices, occupancy->device->uuid);

	if (told)
		return told;
	told = g_new(struct told, 1);
	*told = (struct told){ .members = g_hash_table_new(NULL, NULL),
			       .neighbours = g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(notifier->devices, g_strdup(occupancy->device->uuid), told);
	return told;
}

void notifier_add_device(struct notifier *notifier, const struct occupancy *occupancy)
{
	told_of(notifier, occupancy)->is_measured = true;
}

static bool is_new(GHashTable *pids, unsigned limit, pid_t pid)
{
	return g_hash_table_size(pids) < limit && g_hash_table_add(pids, GINT_TO_POINTER(pid));
}

static Acu__DeviceUser *describe(const struct known_process *process, uid_t reader, bool has_ended)
{
	Acu__DeviceUser user = ACU__DEVICE_USER__INIT;

	user.pid = process->pid;
	user.has_ended = has_ended;
	user.is_same_user = process->uid == reader;
	if (user.is_same_user)
		user.name = (ProtobufCBinaryData){ strlen(process->facts.name),
						   (uint8_t *)process->facts.name };
	return message_copy(&user.base);
}

static void gather(struct news *news, struct told *told, const struct caller *caller,
		   const GArray *processes, bool have_ended)
{
	for (guint i = 0; i < processes->len; i++) {
		const struct known_process *process =
			&g_array_index(processes, struct known_process, i);

		if (process->session == caller->id) {
			if (is_new(told->members, MEMBERS_MAX, process->pid))
				g_ptr_array_add(news->members,
						describe(process, caller->uid, have_ended));
		} else if (news->wants_neighbours && process->session != SESSION_OF_ACUD &&
			   is_new(told->neighbours, NEIGHBOURS_MAX, process->pid)) {
			g_ptr_array_add(news->neighbours,
					describe(process, caller->uid, have_ended));
		}
	}
}

void notifier_update(struct notifier *notifier, const struct occupancy *occupancy,
		     const GArray *departed)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GPtrArray) neighbours = g_ptr_array_new_with_free_func(message_free);
	const struct caller *caller = notifier->caller;
	struct told *told = told_of(notifier, occupancy);
	bool is_present = occupancy_sees_session(occupancy, caller->id);
	struct news news = { members, neighbours, told->is_measured && is_present };
	Acu__WatchEvent event = ACU__WATCH_EVENT__INIT;

	gather(&news, told, caller, occupancy->occupants, false);
	gather(&news, told, caller, departed, true);

	/* The session has a context here, and yet none of the driver's pids was ever its own. */
	if (told->is_measured && !g_hash_table_size(told->members) &&
	    occupancy->occupants->len > told->unplaced_count)
		event.unplaced_count = told->unplaced_count = occupancy->occupants->len;
	if (told->is_measured && !told->has_mps)
		event.has_mps = told->has_mps = occupancy->device->has_mps_clients;
	if (!members->len && !neighbours->len && !event.unplaced_count && !event.has_mps)
		return;
	event.device = occupancy->device->index;
	event.n_members = members->len;
	event.members = (Acu__DeviceUser **)members->pdata;
	event.n_neighbours = neighbours->len;
	event.neighbours = (Acu__DeviceUser **)neighbours->pdata;
	CALLER_SEND(caller, WATCH, watch, &event);
}
