/* The records of a comparison's page; script/types.d.ts describes them. */
#include "client/output/html/document.h"
#include "client/output/html/pages.h"

static void put_descriptions(struct json_writer *json, const struct comparison *comparison)
{
	GHashTable *of_b = comparison->reports[REPORT_B].descriptions;

	json_open(json, "descriptions", "{");
	for (int which = 0; which < REPORT_COUNT; which++) {
		GHashTableIter iterator;
		void *name, *description;

		g_hash_table_iter_init(&iterator, comparison->reports[which].descriptions);
		while (g_hash_table_iter_next(&iterator, &name, &description))
			if (which == REPORT_B || !g_hash_table_contains(of_b, name))
				json_string(json, name, description);
	}
	json_close(json, "}");
	json_open(json, "labels", "{");
	for (int which = 0; which < REPORT_COUNT; which++) {
		g_autoptr(GList) names = g_hash_table_get_keys(comparison->reports[which].labels);

		for (const GList *link = names; link; link = link->next)
			if (which == REPORT_B ||
			    !g_hash_table_contains(comparison->reports[REPORT_B].labels,
						   link->data))
				json_string(json, link->data,
					    comparison_label(comparison, link->data)->text);
	}
	json_close(json, "}");
}

void diff_page_write(FILE *out, const struct comparison *comparison)
{
	const struct pair *pairs = (struct pair *)comparison->pairs->data;
	struct document document;
	struct json_writer *json = &document.record;

	document_begin(&document, out);
	for (guint i = 0; i < comparison->pairs->len; i++) {
		if (!document_admits(&document))
			continue;
		comparison_put_metrics(json, &pairs[i]);
		document_store(&document, "kernel", i);
	}
	json_string(json, "kind", "diff");
	comparison_put_overview(json, comparison);
	put_descriptions(json, comparison);
	json_open(json, "kernels", "[");
	for (guint i = 0; i < document.kernel_count; i++) {
		json_open(json, NULL, "{");
		comparison_put_pair(json, &pairs[i]);
		json_close(json, "}");
	}
	json_close(json, "]");
	document_end(&document);
}
