/* What a new caller is told, and what the log says of it. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/config/config.h"

/* The texts in it are constants. */
Acu__Rights admission_rights(const struct config *config, const struct credentials *who);

void admission_log(const struct caller *caller);

/* Sends a refusal in place of a worker, without waiting or reading, and closes the socket. */
void admission_refuse(int client_fd, const char *why);
