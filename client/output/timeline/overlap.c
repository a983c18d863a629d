#include "client/output/timeline/overlap.h"

#include "client/output/timeline/lanes.h"

static const struct {
	const char *name;
	const char *key;
	/* One that chrome://tracing reserves. */
	const char *colour;
} activities[] = {
	[ACTIVITY_COMPUTE] = { "compute", "compute_ns", "thread_state_running" },
	[ACTIVITY_COMMUNICATION] = { "communication", "communication_ns", "thread_state_iowait" },
	[ACTIVITY_OVERLAPPED] = { "overlapped", "overlapped_ns", "thread_state_runnable" },
	[ACTIVITY_IDLE] = { "idle", "idle_ns", "grey" },
	[ACTIVITY_UNKNOWN] = { "unknown", "unknown_ns", "terrible" },
};

void overlap_expect(struct overlap *overlap, enum activity activity, uint64_t start_ns,
		    uint64_t duration_ns)
{
	overlap->start_ns = overlap->has_work ? MIN(overlap->start_ns, start_ns) : start_ns;
	overlap->end_ns = MAX(overlap->end_ns, start_ns + duration_ns);
	overlap->has_work = true;
	overlap->has_communication |= activity == ACTIVITY_COMMUNICATION;
}

void overlap_begin(struct overlap *overlap, struct event_writer *writer, uint32_t pid)
{
	overlap->writer = writer;
	overlap->now_ns = overlap->current_since_ns = overlap->start_ns;
	if (!overlap->has_communication)
		return;
	overlap->totals_place = event_add_thread(writer, pid, "Overlap", LAYER_ORDER(LAYER_COUNT));
	for (enum activity i = 0; i < ACTIVITY_COUNT; i++) {
		g_autofree char *name = g_strconcat("Overlap: ", activities[i].name, NULL);

		overlap->places[i] =
			event_add_thread(writer, pid, name, LAYER_ORDER(LAYER_COUNT) + 1 + i);
	}
}

static void end_current(struct overlap *overlap)
{
	struct event_writer *writer = overlap->writer;
	uint64_t duration_ns = overlap->now_ns - overlap->current_since_ns;

	overlap->total_ns[overlap->current] += duration_ns;
	if (duration_ns && overlap->has_communication) {
		event_begin(writer, 'X', "overlap", activities[overlap->current].name,
			    overlap->places[overlap->current], overlap->current_since_ns);
		event_microseconds(writer, "dur", duration_ns);
		event_text(writer, "cname", activities[overlap->current].colour);
		event_end(writer);
	}
	overlap->current_since_ns = overlap->now_ns;
}

static enum activity activity_now(const struct overlap *overlap)
{
	bool computes = overlap->until_ns[ACTIVITY_COMPUTE] > overlap->now_ns;

	if (overlap->until_ns[ACTIVITY_COMMUNICATION] > overlap->now_ns)
		return computes ? ACTIVITY_OVERLAPPED : ACTIVITY_COMMUNICATION;
	if (computes)
		return ACTIVITY_COMPUTE;
	return overlap->until_ns[ACTIVITY_UNKNOWN] > overlap->now_ns ? ACTIVITY_UNKNOWN
								     : ACTIVITY_IDLE;
}

static void advance(struct overlap *overlap, uint64_t goal_ns)
{
	while (overlap->now_ns < goal_ns) {
		enum activity activity = activity_now(overlap);
		uint64_t next_ns = goal_ns;

		if (activity != overlap->current)
			end_current(overlap);
		overlap->current = activity;
		for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
			if (overlap->until_ns[i] > overlap->now_ns)
				next_ns = MIN(next_ns, overlap->until_ns[i]);
		overlap->now_ns = next_ns;
	}
}

void overlap_add(struct overlap *overlap, enum activity activity, uint64_t start_ns,
		 uint64_t duration_ns)
{
	advance(overlap, MIN(start_ns, overlap->end_ns));
	overlap->until_ns[activity] = MAX(overlap->until_ns[activity], start_ns + duration_ns);
}

static void write_totals(const struct overlap *overlap)
{
	uint64_t span_ns = overlap->end_ns - overlap->start_ns;
	g_autoptr(GString) shares = g_string_new(NULL);

	for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
		if (i != ACTIVITY_UNKNOWN || overlap->total_ns[i])
			g_string_append_printf(shares, "%s%s %.1f%%", i ? ", " : "",
					       activities[i].name,
					       100.0 * overlap->total_ns[i] / span_ns);
	event_begin(overlap->writer, 'X', "overlap totals", shares->str, overlap->totals_place,
		    overlap->start_ns);
	event_microseconds(overlap->writer, "dur", span_ns);
	event_begin_args(overlap->writer);
	overlap_append_totals(overlap, &overlap->writer->json);
	event_end(overlap->writer);
}

void overlap_end(struct overlap *overlap)
{
	advance(overlap, overlap->end_ns);
	end_current(overlap);
	if (overlap->has_communication && overlap->end_ns > overlap->start_ns)
		write_totals(overlap);
}

void overlap_append_totals(const struct overlap *overlap, struct json_writer *json)
{
	for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
		json_count(json, activities[i].key, overlap->total_ns[i]);
}
