/* Counter tracks, from a report's Telemetry and CounterTracks records. */
#pragma once

#include "client/format/json_writer.h"
#include "client/output/timeline/event_writer.h"
#include "client/report/trace_reader.h"

/*
 * Reads the report's file once more. Adds a group of tracks for each device, and to the open list
 * in `json` what it lacks and why. Fails only if the file can no longer be read.
 */
bool counters_write(struct event_writer *writer, struct json_writer *json,
		    const struct trace_report *report, GError **error);
