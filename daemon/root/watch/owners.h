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

struct owners *owners_create(void);
void owners_destroy(struct owners *owners);

/*
 * From now on the probes, which must outlive the owners, follows every fork. Without one a
 * process is known by its parents, which serves for as long as acu adopts the orphans.
 */
void owners_use_probes(struct owners *owners, struct probes *probes);

/* The session's processes are `client` and its descendants, but for those of later sessions. */
void owners_add_session(struct owners *owners, uint64_t session, pid_t client);
/* Adds a process and its descendants, if it is that user's. */
void owners_add_member(struct owners *owners, uint64_t session, uid_t user, pid_t pid);
/* As in Acu__Job. It is 0 until it is set. */
void owners_set_launch(struct owners *owners, uint64_t session, uint64_t launch);
uint64_t owners_launch_of(const struct owners *owners, uint64_t session);
void owners_remove_session(struct owners *owners, uint64_t session);

/*
 * `earlier` is what this pid last stood for, or NULL. It stands if the process has ended since.
 * A process that cannot be seen has UID_UNKNOWN and SESSION_NONE.
 */
struct known_process owners_identify(const struct owners *owners, pid_t pid,
				     const struct known_process *earlier);
