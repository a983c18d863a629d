/* The supervisor's part of acu --status and acu --end-session. */
#pragma once

#include "daemon/root/supervisor/requests.h"

void status_answer(const struct supervised *asker, const Acu__StatusQuery *query);

/* For a supervisor that no longer listens: tells the next of its sessions, and takes its word. */
void status_exchange(struct requests *requests);
