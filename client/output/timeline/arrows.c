#include "client/output/timeline/arrows.h"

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

static void add(struct sorter *ends, struct arrow_key key, bool is_call, struct laid_slice slice,
		struct laid_slice range)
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

void arrows_add_call(struct sorter *ends, struct arrow_key key, struct laid_slice call,
		     struct laid_slice range)
{
	add(ends, key, true, call, range);
}

void arrows_add_work(struct sorter *ends, struct arrow_key key, struct laid_slice work)
{
	add(ends, key, false, work, (struct laid_slice){ 0 });
}

/* Viewers refuse an arrow that points into the past, as where a device's clock is off. */
static void draw(struct event_writer *writer, const struct lanes *lanes, const char *name,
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

void arrows_write(struct sorter *ends, const struct lanes *lanes, struct event_writer *writer)
{
	struct laid_slice call = { 0 }, range = { 0 };
	struct arrow_key key = { 0 };

	for (struct tagged_interval end; sorter_next(ends, &end) && !ferror(writer->out);) {
		const struct laid_slice slice = { (uint32_t)end.tags[TAG_LANES],
						  end.tags[TAG_ANCHOR] };
		bool is_call = end.duration_ns % 2;
		bool has_call =
			end.start_ns == key.correlation && end.duration_ns / 2 == key.process;

		if (is_call && !has_call) {
			key = (struct arrow_key){ end.duration_ns / 2, end.start_ns };
			call = slice;
			range = (struct laid_slice){ end.tags[TAG_LANES] >> 32,
						     end.tags[TAG_RANGE_ANCHOR] };
		} else if (!is_call && has_call) {
			draw(writer, lanes, "caller", range, call);
			range.lane = 0;
			draw(writer, lanes, "launch", call, slice);
		}
	}
}
