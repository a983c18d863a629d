/* What /proc tells anyone about a process. Nothing here waits for its memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROCESS_NAME_BYTES 16
#define UID_UNKNOWN ((uid_t)-1)

struct process_facts {
	pid_t parent;
	/* And waits to be reaped. */
	bool has_ended;
	/* It has begun to exit. Version 1 of the control groups then no longer shows its own. */
	bool is_ending;
	/* By a signal or a debugger. */
	bool is_stopped;
	/* By the latter. */
	bool is_traced;
	/* In clock ticks. With the pid, it names one process for good. */
	uint64_t start_time;
	/* Chosen by the process itself. */
	char name[PROCESS_NAME_BYTES];
};

/* False if the process has gone or cannot be seen. */
bool process_read(pid_t pid, struct process_facts *facts);

/* Whether it is stopped, or frozen with its job or container. */
bool process_is_halted(pid_t pid);

/* Reaps a child that has been killed, or gives up soon: one that is stuck in a driver dies late. */
void process_reap_briefly(pid_t pid);

/* UID_UNKNOWN if it cannot be seen, and if its real, effective and saved uids differ. */
uid_t process_read_uid(pid_t pid);

/* Each is 0 if unknown. */
struct process_memory {
	/* Beyond mapped files, which processes share. */
	int64_t own_bytes;
	/* With those files. */
	int64_t peak_bytes;
};

struct process_memory process_read_memory(pid_t pid);

/* How many pid namespaces lie between ours and its own. -1 if it cannot be seen. */
int process_read_depth(pid_t pid);

/* Its number in the namespace at that depth. 0 if it has none there. */
pid_t process_read_inner_pid(pid_t pid, int depth);

/* False too if this user may not know. */
bool process_shares_pids(pid_t one, pid_t other);

/* Whether its root folder is ours. */
bool process_shares_root(pid_t pid);

/* Our number for the thread of `pid` that the process itself calls `own_number`, or 0. */
pid_t process_find_thread(pid_t pid, pid_t own_number);

/* Of pid_t. */
GArray *process_list(void);

/* Whether acud has a pid namespace of its own, and so cannot see all of the machine. */
bool process_view_is_partial(void);
