#include "daemon/root/watch/notifier.h"

#define MEMBERS_MAX 4096
#define NEIGHBOURS_MAX 64

/* What the worker knows of one device. */
struct told {
	bool is_measured;
	/* The session had a context on the device at the last look. */
	bool was_there;
	bool has_mps;
	/* Sets of pids. */
	GHashTable *members;
	GHashTable *neighbours;
	unsigned unplaced_count;
};

static void told_destroy(void *data)
{
	struct told *told = data;

	g_hash_table_unref(told->members);
	g_hash_table_unref(told->neighbours);
	g_free(told);
}

GHashTable *notifier_create(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, told_destroy);
}

static struct told *told_of(GHashTable *notifier, const struct occupancy *occupancy)
{
	struct told *told = g_hash_table_lookup(notifier, occupancy->device->uuid);

	if (told)
		return told;
	told = g_new(struct told, 1);
	*told = (struct told){ .members = g_hash_table_new(NULL, NULL),
			       .neighbours = g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(notifier, g_strdup(occupancy->device->uuid), told);
	return told;
}

void notifier_add_device(GHashTable *notifier, const struct occupancy *occupancy)
{
	told_of(notifier, occupancy)->is_measured = true;
}

static bool is_new(GHashTable *pids, unsigned limit, pid_t pid)
{
	return g_hash_table_size(pids) < limit && g_hash_table_add(pids, GINT_TO_POINTER(pid));
}

static Acu__DeviceUser *describe(const struct owners *owners, const struct known_process *process,
				 uid_t reader, bool has_ended)
{
	Acu__DeviceUser user = ACU__DEVICE_USER__INIT;

	user.pid = process->pid;
	user.has_ended = has_ended;
	user.is_same_user = process->uid == reader;
	user.launch = user.is_same_user ? owners_launch_of(owners, process->session) : 0;
	if (user.is_same_user)
		user.name = (ProtobufCBinaryData){ strlen(process->facts.name),
						   (uint8_t *)process->facts.name };
	return message_copy(&user.base);
}

void notifier_update(GHashTable *notifier, const struct caller *caller,
		     const struct occupancy *occupancy, const GArray *departed)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GPtrArray) neighbours = g_ptr_array_new_with_free_func(message_free);
	struct told *told = told_of(notifier, occupancy);
	bool is_there = occupancy_sees_session(occupancy, caller->id);
	const guint present = occupancy->occupants->len;
	Acu__WatchEvent event = ACU__WATCH_EVENT__INIT;

	for (guint i = 0; i < present + departed->len; i++) {
		const struct known_process *process =
			i < present ? &g_array_index(occupancy->occupants, struct known_process, i)
				    : &g_array_index(departed, struct known_process, i - present);
		bool is_member = process->session == caller->id;
		/* One that has come and gone since the last look may have met the session. */
		bool wants_neighbours =
			told->is_measured && (is_there || (i >= present && told->was_there));

		if (is_member ? is_new(told->members, MEMBERS_MAX, process->pid)
			      : wants_neighbours && process->session != SESSION_OF_ACUD &&
					is_new(told->neighbours, NEIGHBOURS_MAX, process->pid))
			g_ptr_array_add(
				is_member ? members : neighbours,
				describe(occupancy->owners, process, caller->uid, i >= present));
	}
	told->was_there = is_there;

	/* The session has a context here, and yet none of the driver's pids was ever its own. */
	if (told->is_measured && !g_hash_table_size(told->members) &&
	    present > told->unplaced_count)
		event.unplaced_count = told->unplaced_count = present;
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
