/* Reads one .section or .metrics file, and says what is wrong with it. */
#pragma once

#include "sections.pb-c.h"

/* Each is for message_free(), or NULL after a notice. */
Acu__Section *section_file_read(const char *path);
Acu__MetricDefinitions *metrics_file_read(const char *path);
