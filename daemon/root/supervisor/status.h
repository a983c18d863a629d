/* The supervisor's answer to acu --status. */
#pragma once

#include "daemon/root/supervisor/requests.h"

/* Only root and a session's own user learn its process and its command line. */
void status_send(const struct supervised *asker);
