/*
 * How acu reaches the ranks of a launcher, on any host. Open MPI and Slurm are told, through the
 * environment, to run acu before each rank. That acu finds the plan there too.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "session.pb-c.h"

/* Open MPI runs `acu START_RANK_OPTION PROGRAM...`. Slurm runs acu without arguments. */
#define START_RANK_OPTION "--start-rank"

/* Set for an acu that holds another host's session. Its standard input is the ranks' socket. */
#define HOST_ROLE_VARIABLE "ACU_SERVES_HOST"

/* For message_free(). `report` is as in --export. NULL if it would not fit the environment. */
Acu__HostPlan *host_plan_create(char **arguments, size_t count, Acu__Settings *settings,
				const char *report);

/* Like g_environ_setenv(). The launchers' hooks that the user has set still run. */
char **host_plan_export(const Acu__HostPlan *plan, char **environment);

/* The one in this process's environment, for message_free(), or NULL. */
Acu__HostPlan *host_plan_import(void);

/* The paths of the device nodes that this process's control groups keep it from. */
GPtrArray *host_plan_list_denied_nodes(void);

/* Takes the plan out of this process's environment. */
void host_plan_withdraw(void);

/* Whether the program is itself a launcher, which may have all its ranks on other hosts. */
bool host_plan_is_launcher(const char *program);
