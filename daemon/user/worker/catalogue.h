/* The memory of the counters' catalogue, which takes 100 MiB while it loads and 25 afterwards. */
#pragma once

#include "daemon/user/session/session.h"

/* The ranks of a job start together, so their workers take turns. Returns a descriptor, or -1. */
int catalogue_begin_loading(const struct session *session);
void catalogue_end_loading(int turn);
