/* The overview as JSON and CSV, with all its rows; see docs/reference/formats.md. */
#include <math.h>

#include "client/analysis/overview/next_steps.h"
#include "client/analysis/overview/verdict.h"
#include "client/analysis/profile/labels.h"
#include "client/output/overview/printout.h"

static const char *const time_keys[TIME_PART_COUNT] = { "kernels_ns",     "communication_ns",
							"copies_ns",      "short_pauses_ns",
							"long_pauses_ns", "start_up_ns" };
static const char *const work_keys[WORK_KIND_COUNT] = { "fp32", "fp64", "tensor" };

static const struct column columns[] = {
	{ "Label", .json_key = "label" },
	{ "Name", .json_key = "name" },
	{ "Owner", .json_key = "owner" },
	{ "Launches", .json_key = "launches" },
	{ "Total (ns)", .json_key = "total_ns" },
	{ "Share (%)", .json_key = "share_pct" },
	{ "Bound", .json_key = "bound" },
	{ "Roof (%)", .json_key = "roof_pct" },
	{ "Saving (ns)", .json_key = "saving_ns" },
	{ "Range", .json_key = "range" },
	{ "Launched By", .json_key = "launched_by" },
	{ "Counted (ns)", .json_key = "counted_ns" },
	{ "DRAM Bytes", .json_key = "dram_bytes" },
	{ "FP32 Operations", .json_key = "fp32_operations" },
	{ "FP64 Operations", .json_key = "fp64_operations" },
	{ "Tensor Operations", .json_key = "tensor_operations" },
};

static struct cell number_if(bool is_known, double value)
{
	return (struct cell){ CELL_NUMBER, .number = is_known ? value : NAN };
}

/* It leaves the line or the object open. */
static void add_row(struct table *table, const struct overview *overview,
		    const struct overview_row *row, const char *label)
{
	const struct figures *of = &row->figures;
	enum bound bound = figures_bound(of);
	bool is_counted = of->counted_ns > 0;
	const struct cell cells[COUNT_OF(columns)] = {
		TEXT_CELL(label),
		TEXT_CELL(*row->name ? row->name : NULL),
		TEXT_CELL(row->owner),
		COUNT_CELL(of->launch_count),
		number_if(of->timed_count, of->time_ns),
		number_if(of->timed_count, overview_share_pct(overview, row)),
		TEXT_CELL(bound_name(overview, bound)),
		number_if(true, figures_roof_pct(of)),
		number_if(bound != BOUND_COUNT, of->saving_ns),
		TEXT_CELL(overview_launcher(row, LAUNCHER_RANGE)),
		TEXT_CELL(overview_launcher(row, LAUNCHER_CALLER)),
		number_if(is_counted, of->counted_ns),
		number_if(is_counted, of->dram_bytes),
		number_if(is_counted && overview->counts_work[WORK_FP32],
			  of->operations[WORK_FP32]),
		number_if(is_counted && overview->counts_work[WORK_FP64],
			  of->operations[WORK_FP64]),
		number_if(is_counted && overview->counts_work[WORK_TENSOR],
			  of->operations[WORK_TENSOR]),
	};

	table_add_part(table, cells);
}

void overview_append_csv(GString *text, const struct overview *overview, enum grouping grouping)
{
	g_autoptr(GPtrArray) labels = overview_label_rows(overview, grouping, LABEL_COLUMNS);
	struct table table = CSV_TABLE(text, columns);

	table_begin(&table);
	for (guint i = 0; i < labels->len; i++) {
		add_row(&table, overview, overview->rows[grouping]->pdata[i], labels->pdata[i]);
		g_string_append_c(text, '\n');
	}
}

static void put_members(struct json_writer *json, const struct overview_row *row)
{
	const struct member *typical = overview_typical(row);

	json_count_if(json, "typical", typical, typical ? typical->number : 0);
	json_open(json, "members", "[");
	for (guint i = 0; i < row->members->len; i++)
		json_count(json, NULL, g_array_index(row->members, struct member, i).number);
	json_close(json, "]");
}

void overview_put_rows(struct json_writer *json, const char *key, const struct overview *overview,
		       enum grouping grouping, bool has_members)
{
	g_autoptr(GPtrArray) labels = overview_label_rows(overview, grouping, LABEL_COLUMNS);

	json_open(json, key, "[");
	for (guint i = 0; i < labels->len; i++) {
		const struct overview_row *row = overview->rows[grouping]->pdata[i];

		json_open(json, NULL, "\n{");
		add_row(&TABLE(OUTPUT_JSON, json, columns), overview, row, labels->pdata[i]);
		json_open(json, "rules", "[");
		for (guint j = 0; j < row->findings->len; j++)
			json_string(json, NULL,
				    g_array_index(row->findings, struct finding, j).rule);
		json_close(json, "]");
		if (has_members)
			put_members(json, row);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_steps(struct json_writer *json, const struct overview *overview)
{
	g_autoptr(GPtrArray) labels = overview_label_rows(overview, GROUPING_KERNEL, LABEL_COLUMNS);
	g_autoptr(GArray) steps = next_steps_choose(overview, labels);

	json_open(json, "next_steps", "[");
	for (guint i = 0; i < steps->len; i++) {
		const struct next_step *step = &g_array_index(steps, struct next_step, i);

		json_open(json, NULL, "\n{");
		json_string(json, "title", step->title);
		json_string(json, "text", step->text);
		json_number(json, "stake_ns", step->stake_ns);
		json_string(json, "command", step->command);
		json_count_if(json, "kernel", step->kernel >= 0, step->kernel);
		json_count_if(json, "launch", step->finding,
			      step->finding ? step->finding->number : 0);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_time(struct json_writer *json, const struct overview *overview)
{
	if (!overview_has_time(overview) || overview->time.absence) {
		json_literal(json, "time", "null");
		return;
	}
	json_open(json, "time", "{");
	for (int part = 0; part < TIME_PART_COUNT; part++)
		json_number(json, time_keys[part], overview->time.ns[part]);
	json_close(json, "}");
}

void overview_put_findings(struct json_writer *json, const struct overview *overview)
{
	struct verdict_text verdict;

	verdict_init(&verdict, overview);
	json_string(json, "kind",
		    overview->is_trace  ? "trace"
		    : overview->is_live ? "live"
					: "profile");
	json_open(json, "verdict", "{");
	json_string(json, "bound", verdict.bound);
	json_string(json, "title", verdict.title);
	json_strings(json, "evidence", (char **)verdict.evidence->pdata, verdict.evidence->len);
	json_close(json, "}");
	verdict_finish(&verdict);
	json_count(json, "launches", overview->total.launch_count);
	json_number(json, "total_ns", overview->total.timed_count ? overview->total.time_ns : NAN);
	put_time(json, overview);
	json_string(json, "why_no_bound",
		    overview->is_trace ? "a trace has no counters" : overview->why_no_bound);
	json_open(json, "peaks", "{");
	json_number(json, "dram", overview->dram_peak > 0 ? overview->dram_peak : NAN);
	for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
		json_number(json, work_keys[kind],
			    overview->peaks[kind] > 0 ? overview->peaks[kind] : NAN);
	json_close(json, "}");
	put_steps(json, overview);
}
