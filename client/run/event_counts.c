#include "client/run/event_counts.h"

#define FRAME_KINDS (1U << ACU__TRACE_KIND__TRACE_CONTEXT | 1U << ACU__TRACE_KIND__TRACE_GAP)

void event_counts_add(struct event_counts *event_counts, const Acu__TraceBatch *batch)
{
	for (size_t i = 0; i < batch->n_site_places; i++) {
		uint32_t place = batch->site_places[i];

		if (place < batch->n_sites &&
		    batch->sites[place]->kind < G_N_ELEMENTS(event_counts->counts))
			event_counts->counts[batch->sites[place]->kind]++;
	}
	trace_losses_add(&event_counts->dropped, batch);
}

uint64_t event_counts_total(const struct event_counts *event_counts, uint32_t kinds)
{
	uint64_t total =
		kinds == FRAME_KINDS ? event_counts->counts[ACU__TRACE_KIND__TRACE_CONTEXT] : 0;

	for (size_t kind = 0; kind < ACU__TRACE_KIND__TRACE_CONTEXT; kind++)
		total += event_counts->counts[kind];
	return total;
}

void event_counts_tell_of_losses(const struct event_counts *event_counts)
{
	trace_losses_tell(&event_counts->dropped,
			  event_counts->counts[ACU__TRACE_KIND__TRACE_KERNEL]);
}
