#include "daemon/root/watch/owners.h"

#include <unistd.h>

#define GENERATIONS_MAX 256

struct root {
	uint64_t session;
	pid_t pid;
	uint64_t start_time;
};

struct lineage {
	/* Of struct root, the oldest first. */
	GArray *roots;
	struct tracer *tracer;
};

struct lineage *lineage_create(void)
{
	struct lineage *lineage = g_new0(struct lineage, 1);

	lineage->roots = g_array_new(false, false, sizeof(struct root));
	return lineage;
}

void lineage_destroy(struct lineage *lineage)
{
	g_array_unref(lineage->roots);
	g_free(lineage);
}

static uint64_t session_rooted_at(const struct lineage *lineage, pid_t pid, uint64_t start_time)
{
	for (guint i = lineage->roots->len; i--;) {
		const struct root *root = &g_array_index(lineage->roots, struct root, i);

		if (root->pid == pid && root->start_time == start_time)
			return root->session;
	}
	return SESSION_NONE;
}

static uint64_t session_by_parents(const struct lineage *lineage, pid_t pid)
{
	uint64_t session = SESSION_NONE;
	struct process_facts facts;

	for (int i = 0; session == SESSION_NONE && i < GENERATIONS_MAX && process_read(pid, &facts);
	     i++) {
		session = session_rooted_at(lineage, pid, facts.start_time);
		pid = facts.parent;
	}
	return session;
}

/* As a container's first process, acud also adopts other people's orphans. */
static bool is_part_of_acud(pid_t pid, const struct process_facts *facts)
{
	return pid == getpid() ||
	       (facts->parent == getpid() && (getpid() != 1 || process_read_uid(pid) == geteuid()));
}

static uint64_t session_of(const struct lineage *lineage, pid_t pid,
			   const struct process_facts *facts)
{
	uint64_t session;

	if (is_part_of_acud(pid, facts))
		return SESSION_OF_ACUD;
	if (lineage->tracer && tracer_read_mark(lineage->tracer, pid, &session))
		return session;
	return session_by_parents(lineage, pid);
}

void lineage_use_tracer(struct lineage *lineage, struct tracer *tracer)
{
	g_autoptr(GArray) pids = process_list();

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct process_facts facts;
		uint64_t session =
			process_read(pid, &facts) ? session_of(lineage, pid, &facts) : SESSION_NONE;

		if (session != SESSION_NONE)
			tracer_mark(tracer, pid, session);
	}
	lineage->tracer = tracer;
}

void lineage_add_session(struct lineage *lineage, uint64_t session, pid_t client)
{
	struct process_facts facts;

	if (!process_read(client, &facts))
		return;
	g_array_append_vals(lineage->roots, &(struct root){ session, client, facts.start_time }, 1);
	if (lineage->tracer)
		tracer_mark(lineage->tracer, client, session);
}

void lineage_remove_session(struct lineage *lineage, uint64_t session)
{
	for (guint i = lineage->roots->len; i--;)
		if (g_array_index(lineage->roots, struct root, i).session == session)
			g_array_remove_index(lineage->roots, i);
}

struct known_process lineage_identify(const struct lineage *lineage, pid_t pid,
				      const struct known_process *earlier)
{
	const struct known_process unknown = { pid, UID_UNKNOWN, .session = SESSION_NONE };
	struct known_process process = { pid, .uid = process_read_uid(pid) };

	/* In this order, a process that ends in between is not taken for one without a uid. */
	if (!process_read(pid, &process.facts))
		return earlier ? *earlier : unknown;
	process.session = earlier && earlier->facts.start_time == process.facts.start_time
				  ? earlier->session
				  : session_of(lineage, pid, &process.facts);
	return process;
}
