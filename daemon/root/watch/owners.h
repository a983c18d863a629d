/* Whose a process is: which user's, and which session's. */
#pragma once

#include "daemon/base/process.h"
#include "daemon/root/bpf/probes.h"

/* Instead of a session's id. */
#define SESSION_NONE UINT64_MAX
#define SESSION_OF_ACUD (UINT64_MAX - 1)

struct known_process {
	pid_t pid;
	uid_t uid;
	uint64_t session;
	struct process_facts facts;
};

struct lineage *lineage_create(void);
void lineage_destroy(struct lineage *lineage);

/*
 * From now on the tracer, which must outlive the lineage, follows every fork. Without one a
 * process is known by its parents, which serves for as long as acu adopts the orphans.
 */
void lineage_use_tracer(struct lineage *lineage, struct tracer *tracer);

/* The session's processes are `client` and its descendants, but for those of later sessions. */
void lineage_add_session(struct lineage *lineage, uint64_t session, pid_t client);
void lineage_remove_session(struct lineage *lineage, uint64_t session);

/*
 * `earlier` is what this pid last stood for, or NULL. It stands if the process has ended since.
 * A process that cannot be seen has UID_UNKNOWN and SESSION_NONE.
 */
struct known_process lineage_identify(const struct lineage *lineage, pid_t pid,
				      const struct known_process *earlier);
