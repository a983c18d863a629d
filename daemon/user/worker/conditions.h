/* The worker's part in locking clocks and in telling who else is on a device. */
#pragma once

#include "daemon/user/session/session.h"

typedef void (*conditions_ready_fn)(struct session *session, size_t token);

struct conditions *conditions_create(struct session *session);
void conditions_destroy(struct conditions *conditions);

/* A process has loaded the agent. */
void conditions_on_process(struct conditions *conditions, pid_t pid, const Acu__Hello *hello);

/* A process is about to be measured on a device. Calls `then`, at once or later, when it may be. */
void conditions_prepare(struct conditions *conditions, const struct device *device, size_t token,
			conditions_ready_fn then);

/* The program has ended for the last time. Calls `then` once the last notes are recorded. */
void conditions_conclude(struct conditions *conditions, conditions_ready_fn then);

/* These return a negative errno for what no client or supervisor sends. */
int conditions_on_reset(struct conditions *conditions, const Acu__ClockReset *reset);
int conditions_on_clocks(struct conditions *conditions, const Acu__ClockAnswer *answer);
int conditions_on_watch(struct conditions *conditions, const Acu__WatchEvent *event);
