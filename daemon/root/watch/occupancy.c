#include "daemon/root/watch/occupancy.h"

#define OPENERS_MAX 256

struct lookout *lookout_create(struct managed_device *device, const struct lineage *lineage)
{
	struct lookout *lookout = g_new(struct lookout, 1);

	*lookout = (struct lookout){
		.device = device,
		.lineage = lineage,
		.occupants = g_array_new(false, false, sizeof(struct known_process)),
		.openers = g_array_new(false, false, sizeof(struct known_process)),
		.last_openings = g_hash_table_new(NULL, NULL),
	};
	return lookout;
}

void lookout_destroy(struct lookout *lookout)
{
	g_array_unref(lookout->occupants);
	g_array_unref(lookout->openers);
	g_hash_table_unref(lookout->last_openings);
	g_free(lookout);
}

static const struct known_process *find_process(const GArray *processes, pid_t pid)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, struct known_process, i).pid == pid)
			return &g_array_index(processes, struct known_process, i);
	return NULL;
}

void lookout_look(struct lookout *lookout)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
	g_autoptr(GArray) earlier = lookout->occupants;

	lookout->failure = lookout->device->operations->list_processes(lookout->device, pids);
	lookout->occupants = g_array_new(false, false, sizeof(struct known_process));
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct known_process occupant =
			lineage_identify(lookout->lineage, pid, find_process(earlier, pid));

		g_array_append_val(lookout->occupants, occupant);
	}
}

bool lookout_sees_session(const struct lookout *lookout, uint64_t session)
{
	for (guint i = 0; i < lookout->occupants->len; i++)
		if (g_array_index(lookout->occupants, struct known_process, i).session == session)
			return true;
	return false;
}

static void count_opening(struct lookout *lookout, uid_t uid)
{
	g_hash_table_insert(lookout->last_openings, GUINT_TO_POINTER(uid),
			    GSIZE_TO_POINTER(++lookout->opening_count));
}

/* Root's monitoring tools open the node all the time. A context of root's is seen like any. */
void lookout_add_opener(struct lookout *lookout, const struct known_process *opener)
{
	if (opener->session == SESSION_OF_ACUD)
		return;
	count_opening(lookout, opener->uid);
	if ((opener->uid || opener->session != SESSION_NONE) && lookout->openers->len < OPENERS_MAX)
		g_array_append_vals(lookout->openers, opener, 1);
}

void lookout_add_unknown_opener(struct lookout *lookout)
{
	count_opening(lookout, UID_UNKNOWN);
}

bool lookout_was_opened_by_others(const struct lookout *lookout, uid_t uid, uint64_t count)
{
	GHashTableIter openings;
	void *opener, *last;

	g_hash_table_iter_init(&openings, lookout->last_openings);
	while (g_hash_table_iter_next(&openings, &opener, &last))
		if (opener && GPOINTER_TO_UINT(opener) != uid && GPOINTER_TO_SIZE(last) > count)
			return true;
	return false;
}

bool lookout_was_opened_by_root(const struct lookout *lookout, uint64_t count)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(lookout->last_openings, NULL)) > count;
}
