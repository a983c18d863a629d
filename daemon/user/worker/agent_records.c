#include "daemon/user/worker/agent_records.h"

#include "daemon/base/demangle.h"
#include "daemon/user/passes/runs.h"
#include "daemon/user/worker/live.h"
#include "proto/filter/collective.h"
#include "proto/filter/variant.h"
#include "proto/trace_kind.h"

bool agent_records_is_sound(const Acu__TraceBatch *batch, unsigned device_count)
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

static void *keep(GPtrArray *owned, void *block)
{
	g_ptr_array_add(owned, block);
	return block;
}

static char *as_text(GPtrArray *owned, const char *bytes)
{
	return keep(owned, g_utf8_make_valid(bytes, -1));
}

static Acu__TraceSite *translate(struct session *session, const Acu__TraceSite *given,
				 GPtrArray *owned)
{
	Acu__TraceSite *site = keep(owned, g_memdup2(given, sizeof(*given)));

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

bool agent_records_add_trace(struct session *session, uint32_t process,
			     const Acu__TraceBatch *batch)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	Acu__TraceBatch record = *batch;

	if (!session->request->settings->trace_kinds ||
	    !agent_records_is_sound(batch, session->devices->len))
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

static char **as_texts(GPtrArray *owned, char *const *names, size_t count)
{
	char **texts = keep(owned, g_new(char *, count));

	for (size_t i = 0; i < count; i++)
		texts[i] = as_text(owned, names[i]);
	return texts;
}

void agent_records_add_caller(const struct intake *intake, const Acu__Caller *given)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	struct session *session = intake->session;
	Acu__Caller caller = *given;

	/* Under application replay, launches keep the callers of the first run. */
	if (session->runs && runs_current(session->runs))
		return;
	caller.process = intake->process;
	caller.operators = as_texts(owned, given->operators, given->n_operators);
	caller.forward_operators =
		as_texts(owned, given->forward_operators, given->n_forward_operators);
	caller.shapes = as_text(owned, given->shapes);
	caller.forward_shapes = as_text(owned, given->forward_shapes);
	caller.module = as_text(owned, given->module);
	caller.file = as_text(owned, given->file);
	caller.function = as_text(owned, given->function);
	if (caller.is_native)
		caller.function = keep(owned, demangle_function(caller.function));
	RECORD(session, CALLER, caller, &caller);
}
