#include "daemon/user/worker/tracing.h"

#include "daemon/user/worker/live.h"
#include "proto/filter/collective.h"
#include "proto/filter/variant.h"
#include "proto/trace_kind.h"

bool tracing_is_sound(const Acu__TraceBatch *batch, unsigned device_count)
{
	size_t count = batch->n_site_places, byte_counts = 0;

	for (size_t i = 0; i < batch->n_sites; i++)
		if (trace_kind_has_device(batch->sites[i]->kind) &&
		    batch->sites[i]->device >= device_count)
			return false;
	for (size_t i = 0; i < count; i++) {
		if (batch->site_places[i] >= batch->n_sites)
			return false;
		byte_counts += trace_kind_has_bytes(batch->sites[batch->site_places[i]]->kind);
	}
	return batch->n_start_steps == count && batch->n_durations == count &&
	       batch->n_correlation_steps == count && batch->n_byte_counts == byte_counts &&
	       (!batch->n_callers || batch->n_callers == count);
}

static char *as_text(GPtrArray *owned, const char *bytes)
{
	g_ptr_array_add(owned, g_utf8_make_valid(bytes, -1));
	return owned->pdata[owned->len - 1];
}

static Acu__TraceSite *translate(struct session *session, const Acu__TraceSite *given,
				 GPtrArray *owned)
{
	Acu__TraceSite *site = g_memdup2(given, sizeof(*given));

	g_ptr_array_add(owned, site);
	site->domain = as_text(owned, given->domain);
	site->name = "";
	if (given->kind != ACU__TRACE_KIND__TRACE_KERNEL) {
		site->name = as_text(owned, given->name);
		return site;
	}

	const Acu__Function *function = recorder_function(session->recorder, given->name);
	recorder_use_function(session->recorder, function);
	site->function = function->id;
	site->registers = variant_registers(given->registers);
	site->variant =
		recorder_variant(session->recorder, site->device, function, site->registers);
	site->is_communication = collective_is_listed(session->request->settings, given->name);
	return site;
}

bool tracing_record(struct session *session, uint32_t process, const Acu__TraceBatch *batch)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	Acu__TraceBatch record = *batch;

	if (!session->request->settings->trace_kinds ||
	    !tracing_is_sound(batch, session->devices->len))
		return false;
	for (size_t i = 0; i < batch->n_sites; i++)
		g_ptr_array_add(sites, translate(session, batch->sites[i], owned));
	record.process = process;
	record.sites = (Acu__TraceSite **)sites->pdata;
	RECORD(session, TRACE, trace, &record);
	if (session->live)
		live_add_batch(session->live, &record);
	return true;
}
