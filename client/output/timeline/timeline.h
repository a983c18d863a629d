/* --timeline: traces as one file of Chrome's Trace Event Format. */
#pragma once

#include "client/cli/streams.h"
#include "client/report/report_source.h"

/*
 * Each failure gets an error line. The file is left alone if no report can be read. With
 * `is_second_reading`, the reports' own notices have been given.
 */
bool timeline_write(struct streams *streams, const struct report_source *sources, size_t count,
		    bool is_second_reading);
