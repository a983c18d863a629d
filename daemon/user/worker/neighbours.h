/* Turns what the supervisor sees on the devices into notes: who else is there, and who was missed.
 */
#pragma once

#include "conditions.pb-c.h"
#include "daemon/user/session/recorder.h"

struct neighbours *neighbours_create(struct recorder *recorder);
void neighbours_destroy(struct neighbours *neighbours);

/* A process has loaded the agent. */
void neighbours_add_agent(struct neighbours *neighbours, pid_t pid);

void neighbours_on_event(struct neighbours *neighbours, const Acu__WatchEvent *event);

/* Notes the session's processes that used a device and never loaded the agent. */
void neighbours_note_missed(const struct neighbours *neighbours);
