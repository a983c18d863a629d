/* A child that outlives the supervisor for just long enough to release its clock locks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Starts one unless `*pid` still runs. */
bool keeper_ensure(GPid *pid, const char *state_folder, GError **why);
void keeper_stop(GPid pid);

/* The child's main function. */
int keeper_run(const char *state_folder);
