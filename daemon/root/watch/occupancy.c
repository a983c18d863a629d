#include "daemon/root/watch/occupancy.h"

#define OPENERS_MAX 256

struct occupancy *occupancy_create(struct managed_device *device, const struct owners *owners)
{
	struct occupancy *occupancy = g_new(struct occupancy, 1);

	*occupancy = (struct occupancy){
		.device = device,
		.owners = owners,
		.occupants = g_array_new(false, false, sizeof(struct known_process)),
		.openers = g_array_new(false, false, sizeof(struct known_process)),
		.last_openings = g_hash_table_new(NULL, NULL),
	};
	return occupancy;
}

void occupancy_destroy(struct occupancy *occupancy)
{
	g_array_unref(occupancy->occupants);
	g_array_unref(occupancy->openers);
	g_hash_table_unref(occupancy->last_openings);
	g_free(occupancy);
}

static const struct known_process *find_process(const GArray *processes, pid_t pid)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, struct known_process, i).pid == pid)
			return &g_array_index(processes, struct known_process, i);
	return NULL;
}

void occupancy_refresh(struct occupancy *occupancy)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(GArray) earlier = occupancy->occupants;

	occupancy->failure = occupancy->device->operations->list_processes(occupancy->device, pids);
	occupancy->occupants = g_array_new(false, false, sizeof(struct known_process));
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct known_process occupant =
			owners_identify(occupancy->owners, pid, find_process(earlier, pid));

		g_array_append_val(occupancy->occupants, occupant);
	}
}

bool occupancy_sees_session(const struct occupancy *occupancy, uint64_t session)
{
	for (guint i = 0; i < occupancy->occupants->len; i++)
		if (g_array_index(occupancy->occupants, struct known_process, i).session == session)
			return true;
	return false;
}

void occupancy_count_opening(struct occupancy *occupancy, uid_t uid)
{
	g_hash_table_insert(occupancy->last_openings, GUINT_TO_POINTER(uid),
			    GSIZE_TO_POINTER(++occupancy->opening_count));
}

/* Root's monitoring tools open the node all the time. A context of root's is seen like any. */
void occupancy_add_opener(struct occupancy *occupancy, const struct known_process *opener)
{
	if (opener->session == SESSION_OF_ACUD)
		return;
	occupancy_count_opening(occupancy, opener->uid);
	if ((opener->uid || opener->session != SESSION_NONE) &&
	    occupancy->openers->len < OPENERS_MAX)
		g_array_append_vals(occupancy->openers, opener, 1);
}

bool occupancy_was_opened_by_others(const struct occupancy *occupancy, uid_t uid, uint64_t count)
{
	GHashTableIter openings;
	void *opener, *last;

	g_hash_table_iter_init(&openings, occupancy->last_openings);
	while (g_hash_table_iter_next(&openings, &opener, &last))
		if (opener && GPOINTER_TO_UINT(opener) != uid && GPOINTER_TO_SIZE(last) > count)
			return true;
	return false;
}

bool occupancy_was_opened_by_root(const struct occupancy *occupancy, uint64_t count)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(occupancy->last_openings, NULL)) > count;
}
