/* acu's descendants, found through /proc. acu adopts orphans, so none escapes by a double fork. */
#pragma once

#include <glib.h>

/* Of pid_t, parents first, for g_array_unref(). Leaves out the process session `excluded`. */
GArray *process_tree_list(pid_t excluded);

void process_tree_signal(pid_t excluded, int signal_number);
