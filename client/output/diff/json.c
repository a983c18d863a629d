/* A comparison as JSON; see docs/reference/formats.md. */
#include <math.h>

#include "client/analysis/overview/verdict.h"
#include "client/output/diff/comparison.h"

#define JSON_VERSION 1

static const char *const report_keys[REPORT_COUNT] = { "a", "b" };

static void put_change(struct json_writer *json, const char *key, const struct change *change)
{
	json_open(json, key, "{");
	for (int which = 0; which < REPORT_COUNT; which++) {
		const struct metric_value *value = &change->values[which];

		json_open(json, report_keys[which], "{");
		if (value->absence) {
			json_string(json, "absent", value->absence);
		} else {
			json_number(json, "value", value->value);
			json_string(json, "unit", value->unit);
			json_count(json, "count", change->counts[which]);
		}
		json_close(json, "}");
	}
	json_number(json, "difference", change->difference);
	json_number(json, "percent", change->percent);
	json_close(json, "}");
}

static void put_report(struct json_writer *json, const char *key,
		       const struct compared_report *compared)
{
	json_open(json, key, "{");
	json_string(json, "report", compared->name);
	json_string(json, "kind", compared->overview.is_trace ? "trace" : "profile");
	if (compared->overview.is_trace) {
		struct verdict_text verdict;

		verdict_init(&verdict, &compared->overview);
		json_string(json, "verdict", verdict.title);
		verdict_finish(&verdict);
	}
	json_strings(json, "command", compared->session->command, compared->session->n_command);
	json_string(json, "host", compared->session->host);
	json_count(json, "started_unix_us", compared->session->started_unix_us);
	json_strings(json, "devices", (char **)compared->devices->pdata, compared->devices->len);
	json_count(json, "launches", compared->launch_count);
	json_strings(json, "notes", (char **)compared->notes->pdata, compared->notes->len);
	json_string(json, "partial", compared->why_partial);
	json_close(json, "}");
}

static void put_check(struct json_writer *json, const struct check *check)
{
	json_open(json, NULL, "\n{");
	json_string(json, "condition", check->condition);
	json_string(json, "result", check_result_name(check->result));
	json_count(json, "judged", check->judged_count);
	json_open(json, "remarks", "[");
	for (guint i = 0; i < check->remarks->len; i++) {
		const struct remark *remark = &g_array_index(check->remarks, struct remark, i);

		json_open(json, NULL, "{");
		json_count_if(json, "kernel", remark->pair >= 0, remark->pair);
		json_string(json, "result", check_result_name(remark->result));
		json_string(json, "text", remark->text);
		json_close(json, "}");
	}
	json_close(json, "]}");
}

static void put_explanation(struct json_writer *json, const struct comparison *comparison,
			    const struct explanation *explanation)
{
	json_open(json, NULL, "\n{");
	json_count(json, "kernel", explanation->pair - (struct pair *)comparison->pairs->data);
	json_number(json, "difference_ns", explanation->difference_ns);
	for (int which = 0; which < REPORT_COUNT; which++)
		json_strings(json, which == REPORT_A ? "advice_gone" : "advice_new",
			     (char **)explanation->advice[which]->pdata,
			     explanation->advice[which]->len);
	json_open(json, "waste", "{");
	for (guint i = 0; i < explanation->waste->len; i++) {
		const struct change *change = &g_array_index(explanation->waste, struct change, i);

		put_change(json, change->name, change);
	}
	json_close(json, "}}");
}

static void put_explanations(struct json_writer *json, const struct comparison *comparison)
{
	g_autoptr(GArray) explanations = comparison_explain(comparison);

	json_open(json, "time", "{");
	for (int row = 0; row <= TIME_PART_COUNT; row++) {
		const struct change change =
			change_of_part(comparison->reports, row ? row - 1 : TIME_PART_COUNT);

		if (!isnan(change.difference))
			put_change(json, change.name, &change);
	}
	json_close(json, "}");
	json_open(json, "explanations", "[");
	for (guint i = 0; i < explanations->len; i++)
		put_explanation(json, comparison,
				&g_array_index(explanations, struct explanation, i));
	json_close(json, "]");
}

void comparison_put_overview(struct json_writer *json, const struct comparison *comparison)
{
	const struct change total = change_of_total(comparison->reports, comparison->pairs);
	const struct change matched = change_of_matched(comparison->pairs);

	for (int which = 0; which < REPORT_COUNT; which++)
		put_report(json, report_keys[which], &comparison->reports[which]);
	json_strings(json, "caveats", (char **)comparison->caveats->pdata,
		     comparison->caveats->len);
	put_change(json, "total_duration", &total);
	put_change(json, "matched_duration", &matched);
	put_explanations(json, comparison);
	json_open(json, "conditions", "[");
	for (guint i = 0; i < comparison->checks->len; i++)
		put_check(json, &g_array_index(comparison->checks, struct check, i));
	json_close(json, "]");
}

static void put_entry(struct json_writer *json, const char *key, const struct summary_entry *entry)
{
	if (!entry) {
		json_literal(json, key, "null");
		return;
	}

	char shape[FORMATTED_BYTES];
	json_open(json, key, "{");
	json_string(json, "demangled", entry->name);
	json_string(json, "shape", launch_shape_describe(&entry->shape, shape));
	json_count(json, "device", entry->device);
	json_count(json, "launches", entry->launch_count);
	json_close(json, "}");
}

void comparison_put_pair(struct json_writer *json, const struct pair *pair)
{
	const struct change duration = change_of_time(pair);

	json_string(json, "name", pair_subject(pair)->short_name);
	json_string(json, "label", pair->label);
	json_string(json, "match", pair_match(pair));
	for (int which = 0; which < REPORT_COUNT; which++)
		put_entry(json, report_keys[which], pair->entries[which]);
	put_change(json, "duration", &duration);
}

void comparison_put_metrics(struct json_writer *json, const struct pair *pair)
{
	g_autoptr(GArray) changes = change_list(pair);

	json_open(json, "metrics", "{");
	for (guint i = 0; i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);

		put_change(json, change->name, change);
	}
	json_close(json, "}");
}

void comparison_write_json(FILE *out, const struct comparison *comparison)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer json = json_begin_document(text, JSON_VERSION);

	comparison_put_overview(&json, comparison);
	json_open(&json, "kernels", "[");
	for (guint i = 0; i < comparison->pairs->len; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);

		json_open(&json, NULL, "\n{");
		comparison_put_pair(&json, pair);
		comparison_put_metrics(&json, pair);
		json_close(&json, "}");
		json_drain(&json, out);
	}
	json_close(&json, "\n]}\n");
	fputs(text->str, out);
}
