/* Turns what the monitor sees on the devices into notes: who else is there, and who was missed. */
#pragma once

#include "conditions.pb-c.h"
#include "daemon/user/session/recorder.h"

struct company *company_create(struct recorder *recorder);
void company_destroy(struct company *company);

/* A process has loaded the agent. */
void company_add_agent(struct company *company, pid_t pid);

void company_on_event(struct company *company, const Acu__WatchEvent *event);

/* Notes the session's processes that used a device and never loaded the agent. */
void company_note_missed(const struct company *company);
