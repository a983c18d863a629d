#include "client/output/html/report_facts.h"

#include "client/analysis/profile/rows.h"
#include "client/output/profile/conditions_json.h"
#include "client/sections/section.h"

void report_facts_put_run(struct json_writer *json, const struct report *report)
{
	const GPtrArray *notes = report_notes(report);
	g_autofree char *why_partial = report_why_partial(report);

	conditions_json_put_origin(json, report);
	json_string(json, "partial", why_partial);
	conditions_json_put(json, report);
	json_open(json, "notes", "[");
	for (guint i = 0; i < notes->len; i++) {
		const Acu__Note *note = notes->pdata[i];

		json_open(json, NULL, "{");
		json_string(json, "text", note->text);
		json_flag(json, "is_routine", note->is_routine);
		json_close(json, "}");
	}
	json_close(json, "]");
}

static void put_column(struct json_writer *json, const struct report_device *device,
		       const struct metric_value *value)
{
	Acu__Column **column = g_hash_table_lookup(device->columns_by_name, value->name);

	json_open(json, NULL, "{");
	json_string(json, "name", value->name);
	json_string(json, "unit", value->unit);
	json_string(json, "description", column ? (*column)->description : "");
	json_string(json, "approximate", column ? (*column)->approximate : "");
	json_string(json, "formula", column ? (*column)->formula : "");
	json_close(json, "}");
}

static void put_section(struct json_writer *json, const Acu__Section *section)
{
	g_autoptr(GPtrArray) lists = section_row_lists(section);

	json_open(json, NULL, "{");
	json_string(json, "identifier", section->identifier);
	json_string(json, "title", section_title(section));
	json_string(json, "description", section->description);
	json_open(json, "tables", "[");
	for (guint i = 0; i < lists->len; i++) {
		const Acu__RowList *list = lists->pdata[i];

		json_open(json, NULL, "{");
		json_string(json, "label", list->label);
		json_open(json, "rows", "[");
		for (size_t j = 0; j < list->n_metrics; j++)
			json_strings(json, NULL,
				     (char *[]){ list->metrics[j]->label, list->metrics[j]->name },
				     2);
		json_close(json, "]}");
	}
	json_close(json, "]}");
}

void report_facts_put_layout(struct json_writer *json, const struct kernel_view *view,
			     const GArray *rows, const struct choice *choice)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	for (size_t i = 0; i < view->session->n_sections; i++)
		g_ptr_array_add(all, view->session->sections[i]);

	g_autoptr(GPtrArray) sections =
		choice ? choice_pick_sections(choice, all, NULL) : g_ptr_array_ref(all);
	json_string(json, "device", view->device->record->name);
	json_open(json, "columns", "[");
	for (guint i = 0; i < rows->len; i++)
		put_column(json, view->device, &g_array_index(rows, struct page_row, i).value);
	json_close(json, "]");
	json_open(json, "sections", "[");
	for (guint i = 0; sections && i < sections->len; i++)
		put_section(json, sections->pdata[i]);
	json_close(json, "]");
}
