#include "client/output/timeline/slices.h"

#include "client/cli/trace_kinds.h"
#include "client/format/format.h"
#include "client/report/caller.h"

#define KIND(NAME) ACU__TRACE_KIND__TRACE_##NAME

/*
 * Arrows lead from an operator or a range to a call, and from that to the device's work. Any number
 * of events can come between a call and its work, so their ends are matched by sorting under this
 * key.
 */
struct arrow_key {
	/* Any number of the process's own. */
	uint32_t process;
	uint64_t correlation;
};

/* Marks the key of an arrow from a forward operator, which takes a call's part, to its backward
 * work. */
#define NODE_KEY (1ULL << 62)

/*
 * The sorter goes by start and then by falling duration. So an end's start is its correlation id,
 * and its duration is twice its process, plus 1 for a call.
 */
enum tag {
	TAG_ANCHOR,
	/* Its own in the lower half, and its range's in the upper. */
	TAG_LANES,
	TAG_RANGE_ANCHOR
};

/* Of calls with one key, the first counts. `range` may have no lane. */
static void add_arrow_end(struct sorter *ends, struct arrow_key key, bool is_call,
			  struct laid_slice slice, struct laid_slice range)
{
	const struct tagged_interval end = {
		key.correlation,
		2 * (uint64_t)key.process + is_call,
		{ [TAG_ANCHOR] = slice.anchor_ns,
		  [TAG_LANES] = (uint64_t)range.lane << 32 | slice.lane,
		  [TAG_RANGE_ANCHOR] = range.lane ? range.anchor_ns : slice.anchor_ns },
	};

	if (key.correlation && slice.lane)
		sorter_add(ends, &end);
}

/* Viewers refuse an arrow that points into the past, as where a device's clock is off. */
static void draw_arrow(struct event_writer *writer, const struct lanes *lanes, const char *name,
		       struct laid_slice from, struct laid_slice to)
{
	if (!from.lane || to.anchor_ns < from.anchor_ns)
		return;
	event_begin(writer, 's', name, name, lanes_place(lanes, from.lane), from.anchor_ns);
	json_count(&writer->json, "id", ++writer->last_id);
	event_end(writer);
	event_begin(writer, 'f', name, name, lanes_place(lanes, to.lane), to.anchor_ns);
	json_count(&writer->json, "id", writer->last_id);
	/* It ends in the slice around it, not in the next. */
	event_text(writer, "bp", "e");
	event_end(writer);
}

void slices_draw_arrows(struct sorter *ends, const struct lanes *lanes, struct event_writer *writer)
{
	struct laid_slice call = { 0 }, range = { 0 };
	struct arrow_key key = { 0 };

	for (struct tagged_interval end; sorter_next(ends, &end) && !ferror(writer->out);) {
		const struct laid_slice slice = { (uint32_t)end.tags[TAG_LANES],
						  end.tags[TAG_ANCHOR] };
		bool is_call = end.duration_ns % 2;
		bool has_call =
			end.start_ns == key.correlation && end.duration_ns / 2 == key.process;
		bool is_node = end.start_ns & NODE_KEY;

		/* Operators that make no node carry the next one's id, so the last counts. */
		if (is_call && (!has_call || (is_node && slice.anchor_ns > call.anchor_ns))) {
			key = (struct arrow_key){ end.duration_ns / 2, end.start_ns };
			call = slice;
			range = (struct laid_slice){ end.tags[TAG_LANES] >> 32,
						     end.tags[TAG_RANGE_ANCHOR] };
		} else if (!is_call && has_call) {
			draw_arrow(writer, lanes, "caller", range, call);
			range.lane = 0;
			draw_arrow(writer, lanes, is_node ? "backward" : "launch", call, slice);
		}
	}
}

static enum activity activity_of(const Acu__TraceSite *site)
{
	return site->is_communication ? ACTIVITY_COMMUNICATION : ACTIVITY_COMPUTE;
}

/* Work that the options hide still keeps its device from being idle. */
static bool matters(struct canvas *canvas, const struct trace_site *site)
{
	return trace_kind_is_device_work(site->record->kind)
		       ? launch_filter_has_device(canvas->filter.rules, site->device->index)
		       : event_filter_admits(&canvas->filter, site);
}

/* Without its kernels, a busy device would seem idle. */
static bool has_kernels_traced(const struct trace_site *site)
{
	const Acu__Settings *settings = site->origin->report->session->settings;

	return !settings || settings->trace_kinds >> KIND(KERNEL) & 1;
}

void slices_expect(struct canvas *canvas, const struct trace_event *event)
{
	if (!matters(canvas, event->site))
		return;

	struct group *group = groups_find_or_add(&canvas->groups, event->site);

	if (trace_kind_is_device_work(event->site->record->kind) && has_kernels_traced(event->site))
		overlap_expect(&group->overlap, activity_of(event->site->record), event->start_ns,
			       event->duration_ns);
}

static struct track_key track_of(const Acu__TraceSite *site, uint32_t pid)
{
	if (trace_site_is_migration(site))
		return (struct track_key){ pid, .layer = LAYER_MIGRATIONS };
	switch (site->kind) {
	case KIND(GAP):
		return (struct track_key){ pid, .layer = LAYER_GAPS };
	case KIND(CONTEXT):
		return (struct track_key){ pid, .layer = LAYER_CONTEXTS };
	case KIND(RANGE):
		return (struct track_key){ pid,
					   site->thread ? LAYER_PUSHED_RANGES
							: LAYER_STARTED_RANGES,
					   .number = site->thread };
	case KIND(OPERATOR):
		return (struct track_key){ pid, LAYER_OPERATORS, .number = site->thread };
	case KIND(RUNTIME):
	case KIND(DRIVER):
	case KIND(SYNC):
		return (struct track_key){ pid, LAYER_CALLS, .number = site->thread };
	default:
		return (struct track_key){ pid,
					   site->is_communication ? LAYER_COMMUNICATION
								  : LAYER_STREAM,
					   site->stream, site->context };
	}
}

static void put_shape(struct event_writer *writer, const char *key, const uint64_t *sizes,
		      size_t count)
{
	char text[FORMATTED_BYTES];

	if (count == 3)
		json_string(&writer->json, key, format_shape(sizes, count, text));
}

static void put_caller(struct event_writer *writer, const struct trace_site *site)
{
	const Acu__Caller *caller = site->caller;
	g_autofree char *operator_name = caller_operator(caller);
	g_autofree char *line = caller_line(caller, true);

	if (operator_name && !g_str_equal(operator_name, site->name))
		event_text(writer, "operator", operator_name);
	if (*caller->shapes)
		event_text(writer, "shapes", caller->shapes);
	if (*caller->module)
		event_text(writer, "module", caller->module);
	if (line)
		event_text(writer, "line", line);
}

static void put_args(struct event_writer *writer, const struct trace_event *event)
{
	const Acu__TraceSite *site = event->site->record;

	if (site->kind == KIND(GAP))
		event_text(writer, "cname", "terrible");
	event_begin_args(writer);
	if (event->site->caller)
		put_caller(writer, event->site);
	if (event->correlation && site->kind != KIND(OPERATOR))
		json_count(&writer->json, "id", event->correlation);
	put_shape(writer, "grid", site->grid, site->n_grid);
	put_shape(writer, "block", site->block, site->n_block);
	if (event->byte_count)
		json_count(&writer->json, "bytes", event->byte_count);
	if (site->kind == KIND(CONTEXT))
		json_count(&writer->json, "context", site->context);
	if (*site->domain)
		event_text(writer, "domain", site->domain);
	if (site->is_in_graph)
		json_flag(&writer->json, "in_graph", true);
	if (site->found_nothing)
		json_flag(&writer->json, "found_nothing", true);
}

static void begin(struct event_writer *writer, char phase, const struct trace_event *event,
		  struct place place, uint64_t time_ns)
{
	const struct trace_site *site = event->site;

	event_begin(writer, phase, trace_kind_name(site->record->kind),
		    *site->name ? site->name : "(unnamed)", place, time_ns);
}

/* Viewers lay out such a pair by themselves, but tie no arrow to it. */
static void draw_without_lane(struct event_writer *writer, const struct trace_event *event,
			      const struct track_key *track)
{
	const struct place place = { track->pid, track->pid };
	g_autofree char *name = track_name(track);

	begin(writer, 'b', event, place, event->start_ns);
	json_count(&writer->json, "id", ++writer->last_id);
	put_args(writer, event);
	event_text(writer, "track", name);
	event_end(writer);
	begin(writer, 'e', event, place, event->start_ns + event->duration_ns);
	json_count(&writer->json, "id", writer->last_id);
	event_end(writer);
}

static struct laid_slice draw(struct canvas *canvas, const struct trace_event *event,
			      const struct track_key *track)
{
	struct event_writer *writer = &canvas->writer;
	struct laid_slice slice =
		lanes_lay(canvas->lanes, track, event->start_ns, event->duration_ns);
	bool is_instant = !event->duration_ns && !event->correlation;

	if (!slice.lane) {
		draw_without_lane(writer, event, track);
		return slice;
	}
	begin(writer, is_instant ? 'i' : 'X', event, lanes_place(canvas->lanes, slice.lane),
	      event->start_ns);
	if (is_instant)
		event_text(writer, "s", "t");
	else
		event_microseconds(writer, "dur", event->duration_ns);
	put_args(writer, event);
	event_end(writer);
	return slice;
}

/* An empty stream would otherwise look idle. */
static void draw_gap_on_devices(struct canvas *canvas, const struct trace_event *gap,
				const struct group *process)
{
	for (guint i = 0; i < process->devices->len; i++) {
		struct group *device = process->devices->pdata[i];
		const struct track_key track = track_of(gap->site->record, device->pid);

		draw(canvas, gap, &track);
		allocated_restart(&device->allocated, &canvas->writer, device->pid, gap->start_ns);
		overlap_add(&device->overlap, ACTIVITY_UNKNOWN, gap->start_ns, gap->duration_ns);
	}
}

/* The operator around a call, or else the range. */
static struct laid_slice find_caller(struct lanes *lanes, struct track_key track, uint64_t now_ns)
{
	track.layer = LAYER_OPERATORS;

	struct laid_slice around = lanes_innermost(lanes, &track, now_ns);
	track.layer = LAYER_PUSHED_RANGES;
	return around.lane ? around : lanes_innermost(lanes, &track, now_ns);
}

void slices_draw(struct canvas *canvas, const struct trace_event *event)
{
	if (!matters(canvas, event->site))
		return;

	const Acu__TraceSite *site = event->site->record;
	struct group *group = groups_find_or_add(&canvas->groups, event->site);
	struct track_key track = track_of(site, group->pid);
	const struct arrow_key key = { group->process_pid, event->correlation };
	struct laid_slice slice = { 0 };

	if (trace_kind_is_of_memory(site->kind)) {
		allocated_add(&group->allocated, &canvas->writer, group->pid, event);
		return;
	}
	if (site->kind == KIND(CONTEXT) && g_str_equal(site->name, TRACE_CONTEXT_DESTROYED))
		allocated_end_context(&group->allocated, &canvas->writer, group->pid, event);
	if (site->kind == KIND(KERNEL))
		iterations_add(&group->iterations, event);
	if (event_filter_admits(&canvas->filter, event->site))
		slice = draw(canvas, event, &track);
	if (trace_kind_is_device_work(site->kind)) {
		overlap_add(&group->overlap, activity_of(site), event->start_ns,
			    event->duration_ns);
		add_arrow_end(canvas->arrow_ends, key, false, slice, (struct laid_slice){ 0 });
	} else if (track.layer == LAYER_CALLS && !site->found_nothing) {
		add_arrow_end(canvas->arrow_ends, key, true, slice,
			      find_caller(canvas->lanes, track, event->start_ns));
	} else if (track.layer == LAYER_OPERATORS && key.correlation) {
		add_arrow_end(canvas->arrow_ends,
			      (struct arrow_key){ key.process, NODE_KEY | key.correlation / 2 },
			      key.correlation % 2 == 0, slice, (struct laid_slice){ 0 });
	} else if (track.layer == LAYER_GAPS) {
		draw_gap_on_devices(canvas, event, group);
	}
}
