#include "daemon/root/watch/owners.h"

#include <unistd.h>

#define GENERATIONS_MAX 256

struct root {
	uint64_t session;
	pid_t pid;
	uint64_t start_time;
	uint64_t launch;
};

struct owners {
	/* Of struct root, the oldest first. */
	GArray *roots;
	struct probes *probes;
};

struct owners *owners_create(void)
{
	struct owners *owners = g_new0(struct owners, 1);

	owners->roots = g_array_new(false, false, sizeof(struct root));
	return owners;
}

void owners_destroy(struct owners *owners)
{
	g_array_unref(owners->roots);
	g_free(owners);
}

static uint64_t session_by_parents(const struct owners *owners, pid_t pid)
{
	struct process_facts facts;

	for (int i = 0; i < GENERATIONS_MAX && process_read(pid, &facts); i++, pid = facts.parent) {
		for (guint j = owners->roots->len; j--;) {
			const struct root *root = &g_array_index(owners->roots, struct root, j);

			if (root->pid == pid && root->start_time == facts.start_time)
				return root->session;
		}
	}
	return SESSION_NONE;
}

/* As a container's first process, acud also adopts other people's orphans. */
static bool is_part_of_acud(pid_t pid, const struct process_facts *facts)
{
	return pid == getpid() ||
	       (facts->parent == getpid() && (getpid() != 1 || process_read_uid(pid) == geteuid()));
}

static uint64_t session_of(const struct owners *owners, pid_t pid,
			   const struct process_facts *facts)
{
	uint64_t session;

	if (is_part_of_acud(pid, facts))
		return SESSION_OF_ACUD;
	if (owners->probes && probes_read_mark(owners->probes, pid, &session))
		return session;
	return session_by_parents(owners, pid);
}

void owners_use_probes(struct owners *owners, struct probes *probes)
{
	g_autoptr(GArray) pids = process_list();

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct process_facts facts;
		uint64_t session =
			process_read(pid, &facts) ? session_of(owners, pid, &facts) : SESSION_NONE;

		if (session != SESSION_NONE)
			probes_mark(probes, pid, session);
	}
	owners->probes = probes;
}

void owners_add_session(struct owners *owners, uint64_t session, pid_t client)
{
	struct process_facts facts;

	if (!process_read(client, &facts))
		return;
	g_array_append_vals(owners->roots, &(struct root){ session, client, facts.start_time, 0 },
			    1);
	if (owners->probes)
		probes_mark(owners->probes, client, session);
}

static bool has_ended(const struct root *root)
{
	struct process_facts facts;

	return !process_read(root->pid, &facts) || facts.start_time != root->start_time;
}

void owners_add_member(struct owners *owners, uint64_t session, uid_t user, pid_t pid)
{
	const struct known_process process = owners_identify(owners, pid, NULL);

	if (process.uid != user || process.session == session || process.session == SESSION_OF_ACUD)
		return;
	for (guint i = owners->roots->len; i--;) {
		const struct root *root = &g_array_index(owners->roots, struct root, i);

		if (root->pid == pid || (root->session == session && has_ended(root)))
			g_array_remove_index(owners->roots, i);
	}
	owners_add_session(owners, session, pid);
}

void owners_set_launch(struct owners *owners, uint64_t session, uint64_t launch)
{
	for (guint i = 0; i < owners->roots->len; i++)
		if (g_array_index(owners->roots, struct root, i).session == session)
			g_array_index(owners->roots, struct root, i).launch = launch;
}

uint64_t owners_launch_of(const struct owners *owners, uint64_t session)
{
	for (guint i = 0; i < owners->roots->len; i++)
		if (g_array_index(owners->roots, struct root, i).session == session)
			return g_array_index(owners->roots, struct root, i).launch;
	return 0;
}

void owners_remove_session(struct owners *owners, uint64_t session)
{
	for (guint i = owners->roots->len; i--;)
		if (g_array_index(owners->roots, struct root, i).session == session)
			g_array_remove_index(owners->roots, i);
}

struct known_process owners_identify(const struct owners *owners, pid_t pid,
				     const struct known_process *earlier)
{
	const struct known_process unknown = { pid, UID_UNKNOWN, .session = SESSION_NONE };
	struct known_process process = { pid, .uid = process_read_uid(pid) };

	/* In this order, a process that ends in between is not taken for one without a uid. */
	if (!process_read(pid, &process.facts))
		return earlier ? *earlier : unknown;
	process.session = earlier && earlier->facts.start_time == process.facts.start_time
				  ? earlier->session
				  : session_of(owners, pid, &process.facts);
	return process;
}
