/* What /proc tells anyone about a process. Nothing here waits for the process or its memory. */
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
	/* In clock ticks. With the pid, it names one process for good. */
	uint64_t start_time;
	/* Chosen by the process itself. */
	char name[PROCESS_NAME_BYTES];
};

/* False if the process has gone or cannot be seen. */
bool process_read(pid_t pid, struct process_facts *facts);

/* UID_UNKNOWN likewise, and if its real, effective and saved uids differ. */
uid_t process_read_uid(pid_t pid);

/* What it holds in memory beyond mapped files, which processes share. 0 if unknown. */
size_t process_resident_bytes(pid_t pid);

/* Of pid_t. */
GArray *process_list(void);

/* Whether acud has a pid namespace of its own, and so cannot see all of the machine. */
bool process_view_is_partial(void);
