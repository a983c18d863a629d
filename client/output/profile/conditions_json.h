/* The conditions of a session as JSON: its settings, and its devices with their clocks. */
#pragma once

#include "client/format/json_writer.h"
#include "client/report/report.h"

/* Adds the members "settings" and "devices". Call it after the last kernel has been read. */
void conditions_json_put(struct json_writer *json, const struct report *report);

/* Only the second. */
void conditions_json_put_devices(struct json_writer *json, const struct report *report);

/* What was run, where, when and by which version. */
void conditions_json_put_origin(struct json_writer *json, const struct report *report);

/* The notes, and why the report is partial. */
void conditions_json_put_outcome(struct json_writer *json, const struct report *report);
