#include "daemon/user/live/tracks.h"

#include "daemon/user/devices/live_counters.h"

#define TRACKS_MAX 8

static bool is_rate(const struct metric *metric)
{
	return strstr(metric->name, ".pct_of_peak_") ||
	       g_str_has_suffix(metric->name, ".sum.per_second");
}

/* Each sample is evaluated like a launch. `places` are among the device's available metrics. */
static void fill(const struct device *device, const struct burst *burst, Acu__CounterTrack *tracks,
		 const guint *places, size_t track_count)
{
	const struct live_columns *columns = live_counters_columns(device->counters);
	g_autofree double *row = g_new(double, columns->names->len);
	g_autofree double *counters = g_new(double, evaluator_counters(device->evaluator)->len);
	g_autofree double *values = g_new(double, device->available->len);
	g_autofree const char **reasons = g_new(const char *, device->available->len);
	Acu__Launch launch = ACU__LAUNCH__INIT;

	memcpy(row + burst->counts, burst->values + burst->sample_count * burst->counts,
	       (columns->names->len - burst->counts) * sizeof(*row));
	for (size_t i = 0; i < burst->sample_count; i++) {
		launch.duration_ns = burst->times[i + 1] - burst->times[i];
		memcpy(row, burst->values + i * burst->counts, burst->counts * sizeof(*row));
		live_counters_evaluate(
			device->counters,
			&(struct live_reading){ row, .duration_ns = (double)launch.duration_ns },
			counters);
		evaluator_run(device->evaluator,
			      &(struct measurement){ &launch, counters, .missing_reason = "" },
			      values, reasons);
		for (size_t track = 0; track < track_count; track++)
			tracks[track].values[i] = (float)values[places[track]];
	}
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer does not know g_autofree */
void tracks_record(struct session *session, const struct device *device, const struct burst *burst)
{
	g_autofree float *values = g_new(float, TRACKS_MAX * burst->sample_count);
	g_autofree int64_t *steps = g_new(int64_t, burst->sample_count + 1);
	Acu__CounterTracks record = ACU__COUNTER_TRACKS__INIT;
	Acu__CounterTrack tracks[TRACKS_MAX], *list[TRACKS_MAX];
	guint places[TRACKS_MAX];

	for (guint i = 0; i < device->available->len && record.n_tracks < TRACKS_MAX; i++) {
		const struct metric *metric = device->available->pdata[i];
		Acu__CounterTrack *track = list[record.n_tracks] = &tracks[record.n_tracks];

		if (!is_rate(metric))
			continue;
		acu__counter_track__init(track);
		track->metric = (char *)metric->name;
		track->unit = (char *)metric->unit;
		track->n_values = burst->sample_count;
		track->values = values + record.n_tracks * burst->sample_count;
		places[record.n_tracks++] = i;
	}
	fill(device, burst, tracks, places, record.n_tracks);
	for (size_t i = 0; i <= burst->sample_count; i++)
		steps[i] = burst->times[i] - (i ? burst->times[i - 1] : 0);
	record.device = device->id;
	record.n_time_steps = burst->sample_count + 1;
	record.time_steps = steps;
	record.tracks = list;
	RECORD(session, TRACKS, tracks, &record);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
