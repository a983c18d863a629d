/* Appends records to a report. Each is in the file when the call returns. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "report.pb-c.h"

bool report_write_header(int fd, GError **error);
bool report_write_record(int fd, const Acu__Record *record, GError **error);
