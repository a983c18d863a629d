#include "client/run/event_counts.h"

#define FRAME_KINDS (1U << ACU__TRACE_KIND__TRACE_CONTEXT | 1U << ACU__TRACE_KIND__TRACE_GAP)

void census_add(struct census *census, const Acu__TraceBatch *batch)
{
	for (size_t i = 0; i < batch->n_site_places; i++) {
		uint32_t place = batch->site_places[i];

		if (place < batch->n_sites &&
		    batch->sites[place]->kind < G_N_ELEMENTS(census->counts))
			census->counts[batch->sites[place]->kind]++;
	}
	trace_losses_add(&census->dropped, batch);
}

uint64_t census_total(const struct census *census, uint32_t kinds)
{
	uint64_t total = kinds == FRAME_KINDS ? census->counts[ACU__TRACE_KIND__TRACE_CONTEXT] : 0;

	for (size_t kind = 0; kind < ACU__TRACE_KIND__TRACE_CONTEXT; kind++)
		total += census->counts[kind];
	return total;
}

void census_tell_of_losses(const struct census *census)
{
	trace_losses_tell(&census->dropped, census->counts[ACU__TRACE_KIND__TRACE_KERNEL]);
}
