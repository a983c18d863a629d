/* A kernel's record comes only once it has ended, when those beside it have long seemed alone. */
#pragma once

#include "daemon/user/live/estimates.h"

/*
 * Takes back the values and the estimates that include counts of overdue work. `all_work` is of
 * struct work, in order of their starts. False if launches that are recorded already, up to
 * `final_ns`, may have such values.
 */
bool overdue_work_correct(GArray *all_work, struct estimates *estimates, int64_t final_ns);
