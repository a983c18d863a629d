/* A comparison as JSON; see docs/reference/formats.md. */
#include "client/output/diff/comparison.h"

#define JSON_VERSION 1

static const char *const side_keys[SIDE_COUNT] = { "a", "b" };

static void put_change(struct json_writer *json, const char *key, const struct change *change)
{
	json_open(json, key, "{");
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct metric_value *value = &change->values[side];

		json_open(json, side_keys[side], "{");
		if (value->absence) {
			json_string(json, "absent", value->absence);
		} else {
			json_number(json, "value", value->value);
			json_string(json, "unit", value->unit);
			json_count(json, "count", change->counts[side]);
		}
		json_close(json, "}");
	}
	json_number(json, "difference", change->difference);
	json_number(json, "percent", change->percent);
	json_close(json, "}");
}

static void put_side(struct json_writer *json, const char *key, const struct side *side)
{
	json_open(json, key, "{");
	json_string(json, "report", side->name);
	json_strings(json, "command", (char **)side->command->pdata, side->command->len);
	json_string(json, "host", side->host);
	json_count(json, "started_unix_us", side->started_unix_us);
	json_strings(json, "devices", (char **)side->devices->pdata, side->devices->len);
	json_count(json, "launches", side->launch_count);
	json_strings(json, "notes", (char **)side->notes->pdata, side->notes->len);
	json_string(json, "partial", side->why_partial);
	json_close(json, "}");
}

static void put_judgement(struct json_writer *json, const struct judgement *judgement)
{
	json_open(json, NULL, "\n{");
	json_string(json, "condition", judgement->condition.text);
	json_string(json, "result", ruling_name(judgement->ruling));
	json_count(json, "judged", judgement->judged_count);
	json_open(json, "remarks", "[");
	for (guint i = 0; i < judgement->remarks->len; i++) {
		const struct remark *remark = &g_array_index(judgement->remarks, struct remark, i);

		json_open(json, NULL, "{");
		json_count_if(json, "kernel", remark->pair >= 0, remark->pair);
		json_string(json, "result", ruling_name(remark->ruling));
		json_string(json, "text", remark->text);
		json_close(json, "}");
	}
	json_close(json, "]}");
}

void comparison_put_overview(struct json_writer *json, const struct comparison *comparison)
{
	const struct change total = change_of_total(comparison->sides, comparison->pairs);
	const struct change matched = change_of_matched(comparison->pairs);

	for (int side = 0; side < SIDE_COUNT; side++)
		put_side(json, side_keys[side], &comparison->sides[side]);
	json_strings(json, "caveats", (char **)comparison->caveats->pdata,
		     comparison->caveats->len);
	put_change(json, "total_duration", &total);
	put_change(json, "matched_duration", &matched);
	json_open(json, "conditions", "[");
	for (guint i = 0; i < comparison->judgements->len; i++)
		put_judgement(json, &g_array_index(comparison->judgements, struct judgement, i));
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
	const struct change duration = change_of(pair, DURATION_METRIC);

	json_string(json, "name", pair->name);
	json_string(json, "match", pair_match(pair));
	for (int side = 0; side < SIDE_COUNT; side++)
		put_entry(json, side_keys[side], pair->entries[side]);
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
	struct json_writer json = { text, .is_first = true };

	json_open(&json, NULL, "{");
	json_count(&json, "version", JSON_VERSION);
	comparison_put_overview(&json, comparison);
	json_open(&json, "kernels", "[");
	for (guint i = 0; i < comparison->pairs->len; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);

		json_open(&json, NULL, "\n{");
		comparison_put_pair(&json, pair);
		comparison_put_metrics(&json, pair);
		json_close(&json, "}");
		fputs(text->str, out);
		g_string_truncate(text, 0);
	}
	json_close(&json, "\n]}\n");
	fputs(text->str, out);
}
