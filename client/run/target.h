/* The profiled program. It is forked first and held, so that its pid can name the report. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "session.pb-c.h"

struct target {
	char *program;
	/* Made for the first run, and kept for later ones. */
	char **environment;
	pid_t pid;
	/* Releases the child, and brings back the errno of a failed exec. */
	int control;
	bool has_ended;
	int wait_status;
};

/* Searches PATH as a shell does. Returns 0, or the exit status that a shell would give. */
int target_find(struct target *target, const char *name, GError **error);

/* Executes the program in acu's place. Returns like target_find(), and only if it fails. */
int target_become(char **command, char **environment, GError **error);

/* May be called again once the target has ended. `host_plan` may be NULL. */
bool target_fork(struct target *target, char **command, const Acu__SessionGrant *grant,
		 const Acu__HostPlan *host_plan, bool is_profiled_alone, GError **error);

/* Lets the held child execute the program. Returns like target_find(). */
int target_release(struct target *target, GError **error);

/* A child that is still held ends without having run. */
void target_finish(struct target *target);

/* Where acu's standard input stands, which each run of the program inherits. */
off_t target_input_mark(void);

/* Before each further run. Warns once if what the last run read is gone. */
void target_input_rewind(off_t mark);

/* For a variable that loads the agent. Like g_environ_setenv(). Keeps the user's items of a list,
 * and warns of a value it replaces. */
char **target_export(char **environment, const Acu__Variable *variable);
bool target_can_export(const Acu__Variable *variable);
