#include "client/output/profile/series_page.h"

#include <math.h>

#include "client/format/table.h"
#include "proto/text/printable.h"

#define WHY_NOT_ASKED "no series was asked for; add --section PmSampling when profiling"
/* In the text, so that a chart fits a line. */
#define BARS_MAX 96

static const struct column csv_columns[] = {
	CSV_COLUMN("ID"),
	CSV_COLUMN("Process ID"),
	CSV_COLUMN("Kernel Name"),
	CSV_COLUMN("Metric Name"),
	CSV_COLUMN("Metric Unit"),
	CSV_COLUMN("Start (ns)"),
	CSV_COLUMN("Interval (ns)"),
	CSV_COLUMN("Metric Value"),
	CSV_COLUMN("Not Measured"),
};

/* NaN if none of them has a value. */
static double mean_of(const Acu__CounterTrack *track, size_t first, size_t end)
{
	double sum = 0, count = 0;

	for (size_t i = first; i < end; i++) {
		sum += isfinite(track->values[i]) ? track->values[i] : 0;
		count += isfinite(track->values[i]) != 0;
	}
	return count ? sum / count : NAN;
}

static void append_chart(GString *text, const Acu__CounterTrack *track)
{
	static const char *const bars[] = { "_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const size_t steps = COUNT_OF(bars) - 1, count = MIN(track->n_values, BARS_MAX);
	double peak = 0;
	char number[FORMATTED_BYTES];

	for (size_t i = 0; i < track->n_values; i++)
		peak = isfinite(track->values[i]) ? fmax(peak, track->values[i]) : peak;
	g_string_append_printf(text, ", up to %s ",
			       g_ascii_formatd(number, sizeof(number), "%.6g", peak));
	printable_append(text, track->unit);
	g_string_append(text, "\n      ");
	for (size_t i = 0; i < count; i++) {
		double mean = mean_of(track, i * track->n_values / count,
				      (i + 1) * track->n_values / count);

		g_string_append(
			text, isnan(mean) ? " "
			      : mean > 0
				      ? bars[MIN((size_t)ceil(mean / peak * (double)steps), steps)]
				      : bars[0]);
	}
}

void series_page_append(GString *text, const struct kernel_view *view)
{
	const Acu__Series *series = view->kernel->series;

	if (!series)
		format_append_line(text, "Not measured: ", WHY_NOT_ASKED);
	for (size_t i = 0; series && i < series->n_tracks; i++) {
		const Acu__CounterTrack *track = series->tracks[i];

		printable_append(g_string_append(text, "    "), track->metric);
		if (track->n_values) {
			g_string_append_printf(text, ": %zu sample%s of %u ns", track->n_values,
					       track->n_values == 1 ? "" : "s",
					       series->interval_ns);
			append_chart(text, track);
		} else {
			printable_append(g_string_append(text, ": not measured: "), track->absence);
		}
		g_string_append_c(text, '\n');
	}
}

void series_page_append_csv_headings(GString *text)
{
	table_begin(&CSV_TABLE(text, csv_columns));
}

static void append_rows(GString *text, const struct kernel_view *view,
			const Acu__CounterTrack *track, uint64_t interval_ns)
{
	for (size_t i = 0; i < MAX(track->n_values, 1); i++) {
		const struct cell cells[COUNT_OF(csv_columns)] = {
			COUNT_CELL(view->kernel->id),
			COUNT_CELL(view->process->pid),
			TEXT_CELL(view->function->demangled),
			TEXT_CELL(track->metric),
			TEXT_CELL(track->unit),
			COUNT_IF(track->n_values, i * interval_ns),
			COUNT_IF(track->n_values, interval_ns),
			NUMBER_IF(track->n_values, track->values[i]),
			TEXT_CELL(track->absence),
		};

		table_add(&CSV_TABLE(text, csv_columns), cells);
	}
}

void series_page_append_csv(GString *text, const struct kernel_view *view)
{
	const Acu__Series *series = view->kernel->series;
	Acu__CounterTrack none = ACU__COUNTER_TRACK__INIT;

	none.absence = WHY_NOT_ASKED;
	if (!series)
		append_rows(text, view, &none, 0);
	for (size_t i = 0; series && i < series->n_tracks; i++)
		append_rows(text, view, series->tracks[i], series->interval_ns);
}

static void put_values(struct json_writer *json, const Acu__CounterTrack *track)
{
	char number[FORMATTED_BYTES];

	json_string(json, "unit", track->unit);
	json_open(json, "values", "[");
	/* A float has no more digits. */
	for (size_t i = 0; i < track->n_values; i++)
		json_literal(json, NULL,
			     isfinite(track->values[i]) ? g_ascii_formatd(number, sizeof(number),
									  "%.7g", track->values[i])
							: "null");
	json_close(json, "]");
}

void series_page_put_json(struct json_writer *json, const Acu__Series *series)
{
	if (!series)
		return;
	json_open(json, "series", "{");
	json_count_if(json, "interval_ns", series->interval_ns, series->interval_ns);
	json_open(json, "metrics", "{");
	for (size_t i = 0; i < series->n_tracks; i++) {
		json_open(json, series->tracks[i]->metric, "{");
		if (series->tracks[i]->n_values)
			put_values(json, series->tracks[i]);
		else
			json_string(json, "absent", series->tracks[i]->absence);
		json_close(json, "}");
	}
	json_close(json, "}}");
}
