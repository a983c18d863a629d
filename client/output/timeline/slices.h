/* Draws each event of a trace on its track. */
#pragma once

#include "client/analysis/trace/event_filter.h"
#include "client/analysis/trace/sorter.h"
#include "client/output/timeline/groups.h"
#include "client/output/timeline/lanes.h"

struct canvas {
	struct event_writer writer;
	struct event_filter filter;
	struct groups groups;
	struct lanes *lanes;
	struct sorter *arrow_ends;
};

/* First, for every event, in any order. It needs only the canvas's filter and groups. */
void slices_expect(struct canvas *canvas, const struct trace_event *event);

/* Then for each in time order. */
void slices_draw(struct canvas *canvas, const struct trace_event *event);

/* Last, the arrows that have both ends. */
void slices_draw_arrows(struct sorter *ends, const struct lanes *lanes,
			struct event_writer *writer);
