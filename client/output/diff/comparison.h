/* Two reports side by side, as every format gets them. */
#pragma once

#include "client/format/json_writer.h"
#include "client/output/diff/check.h"

struct comparison {
	struct compared_report reports[REPORT_COUNT];
	/* Of struct pair, and of struct check. */
	GArray *pairs;
	GArray *checks;
	/* Of sentences: how the two runs differ in ways that change what is measured. */
	GPtrArray *caveats;
	/* The user chose the metrics, so the text shows even those that stayed the same. */
	bool is_narrowed;
};

/* Between two runs of one program, many counters differ by a few percent. */
#define NOISE_PERCENT 5

/* Why a kernel's time has changed, as far as its advice and its accesses tell. */
struct explanation {
	const struct pair *pair;
	/* Of the launches that both reports have. */
	double difference_ns;
	/* Of strings: the advice that only A has, and that only B has. */
	GPtrArray *advice[REPORT_COUNT];
	/* Of struct change: the kinds of waste that have changed. */
	GArray *waste;
};

/* Of struct explanation, for g_array_unref(): the kernels that have one, the greatest change first.
 */
GArray *comparison_explain(const struct comparison *comparison);

/* NULL for a metric that is in no section. */
const struct metric_label *comparison_label(const struct comparison *comparison, const char *name);

void comparison_write_text(FILE *out, const struct comparison *comparison);
void comparison_write_json(FILE *out, const struct comparison *comparison);

/* Parts of the JSON document, for the HTML page. Each adds members to an open object. */
void comparison_put_overview(struct json_writer *json, const struct comparison *comparison);
void comparison_put_pair(struct json_writer *json, const struct pair *pair);
void comparison_put_metrics(struct json_writer *json, const struct pair *pair);
