/* --import: prints saved reports. Needs neither a daemon nor a device. */
#pragma once

#include "client/pages/narrowing.h"

/* Each report that cannot be read gets an error line. */
bool import_run(FILE *out, const struct options *options, const struct narrowing_rules *rules);
