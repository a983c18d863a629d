/* The conditions of a session as JSON: its settings, and its devices with their clocks. */
#pragma once

#include "client/pages/json_writer.h"
#include "client/report/report.h"

/* Adds the members "settings" and "devices". Call it after the last kernel has been read. */
void conditions_json_put(struct json_writer *json, const struct report *report);
