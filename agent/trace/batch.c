#include "agent/trace/batch.h"

#include <stdlib.h>
#include <string.h>

#include "agent/callers/caller_table.h"
#include "agent/link/link.h"
#include "proto/support/hash.h"
#include "proto/support/macros.h"
#include "proto/support/pages.h"
#include "proto/trace_kind.h"

#define EVENTS_MAX 32768
#define SITES_MAX 1024
#define SLOTS (2 * SITES_MAX)
#define TEXT_BYTES (2UL * FUNCTION_NAME_MAX_BYTES)
/* Long names that differ at all nearly always differ near an end. */
#define HASHED_END_BYTES 32

struct site {
	struct trace_traits traits;
	Acu__TraceSite message;
};

/* Pages that are never touched cost nothing. */
struct batch {
	size_t event_count;
	size_t kernel_count;
	size_t byte_count_count;
	size_t site_count;
	size_t text_bytes;
	int64_t last_start_ns;
	uint64_t last_correlation;
	bool has_callers;
	/* A site's place plus one, or 0. */
	uint16_t slots[SLOTS];
	struct site sites[SITES_MAX];
	Acu__TraceSite *site_messages[SITES_MAX];
	uint32_t site_places[EVENTS_MAX];
	int64_t start_steps[EVENTS_MAX];
	uint64_t durations[EVENTS_MAX];
	int64_t correlation_steps[EVENTS_MAX];
	uint64_t byte_counts[EVENTS_MAX];
	uint32_t callers[EVENTS_MAX];
	char text[TEXT_BYTES];
};

struct batch *batch_create(void)
{
	return (struct batch *)pages_allocate(sizeof(struct batch));
}

void batch_destroy(struct batch *batch)
{
	pages_free((uint8_t *)batch, sizeof(*batch));
}

const size_t batch_bytes = sizeof(struct batch);

size_t batch_kernel_count(const struct batch *batch)
{
	return batch->kernel_count;
}

static uint64_t hash_of(const struct trace_event *event)
{
	const struct trace_traits *traits = &event->traits;
	size_t length = strnlen(event->name, FUNCTION_NAME_MAX_BYTES);
	uint64_t hash = hash_number(HASH_START + length,
				    traits->stream + traits->thread +
					    ((traits->grid[0] + traits->thread_count) << 16));

	for (size_t i = 0; i < length && i < HASHED_END_BYTES; i++)
		hash = hash_byte(hash_byte(hash, event->name[i]), event->name[length - 1 - i]);
	return hash;
}

static bool is_site_of(const struct site *site, const struct trace_event *event)
{
	return !memcmp(&site->traits, &event->traits, sizeof(site->traits)) &&
	       !strncmp(site->message.name, event->name, FUNCTION_NAME_MAX_BYTES) &&
	       !strcmp(site->message.domain, event->domain ? event->domain : "");
}

static char *keep_text(struct batch *batch, const char *text)
{
	size_t length = strnlen(text, FUNCTION_NAME_MAX_BYTES);
	char *kept = batch->text + batch->text_bytes;

	if (length >= TEXT_BYTES - batch->text_bytes)
		return NULL;
	batch->text_bytes += length + 1;
	return memcpy(kept, text, length);
}

static bool add_site(struct batch *batch, const struct trace_event *event)
{
	if (batch->site_count == SITES_MAX)
		return false;

	struct site *site = &batch->sites[batch->site_count];
	acu__trace_site__init(&site->message);
	site->traits = event->traits;
	site->message.name = keep_text(batch, event->name);
	site->message.domain = keep_text(batch, event->domain ? event->domain : "");
	if (!site->message.name || !site->message.domain)
		return false;
	batch->site_count++;
	return true;
}

bool batch_add(struct batch *batch, const struct trace_event *event)
{
	size_t slot = hash_of(event) % COUNT_OF(batch->slots), at = batch->event_count;
	unsigned kind = event->traits.kind;

	while (batch->slots[slot] && !is_site_of(&batch->sites[batch->slots[slot] - 1], event))
		slot = (slot + 1) % COUNT_OF(batch->slots);
	if (at == EVENTS_MAX || (!batch->slots[slot] && !add_site(batch, event)))
		return false;
	if (!batch->slots[slot])
		batch->slots[slot] = batch->site_count;

	batch->site_places[at] = batch->slots[slot] - 1;
	batch->start_steps[at] = event->start_ns - batch->last_start_ns;
	batch->durations[at] =
		event->end_ns > event->start_ns ? event->end_ns - event->start_ns : 0;
	batch->correlation_steps[at] = (int64_t)(event->correlation - batch->last_correlation);
	if (trace_kind_has_bytes(kind))
		batch->byte_counts[batch->byte_count_count++] = event->bytes;
	if (event->caller) {
		batch->callers[at] = event->caller;
		batch->has_callers = true;
	}
	batch->last_start_ns = event->start_ns;
	batch->last_correlation = event->correlation;
	batch->event_count++;
	batch->kernel_count += kind == ACU__TRACE_KIND__TRACE_KERNEL;
	return true;
}

static bool complete_site(struct site *site)
{
	struct trace_traits *traits = &site->traits;
	Acu__TraceSite *message = &site->message;
	const Acu__DevicePlan *plan =
		traits->find_device ? traits->find_device(traits->device) : NULL;

	message->kind = traits->kind;
	message->device = plan ? plan->device : 0;
	message->context = traits->context;
	message->stream = traits->stream;
	message->thread = traits->thread;
	message->registers = traits->registers;
	message->n_grid = traits->grid[0] ? COUNT_OF(traits->grid) : 0;
	message->grid = traits->grid;
	message->n_block = traits->block[0] ? COUNT_OF(traits->block) : 0;
	message->block = traits->block;
	message->thread_count = message->n_grid ? 0 : traits->thread_count;
	message->is_in_graph = traits->is_in_graph;
	message->found_nothing = traits->found_nothing;
	return plan || !traits->find_device;
}

bool batch_to_message(struct batch *batch, Acu__TraceBatch *message)
{
	for (size_t i = 0; i < batch->site_count; i++) {
		if (!complete_site(&batch->sites[i]))
			return false;
		batch->site_messages[i] = &batch->sites[i].message;
	}
	message->n_sites = batch->site_count;
	message->sites = batch->site_messages;
	message->n_site_places = message->n_start_steps = batch->event_count;
	message->n_durations = message->n_correlation_steps = batch->event_count;
	message->site_places = batch->site_places;
	message->start_steps = batch->start_steps;
	message->durations = batch->durations;
	message->correlation_steps = batch->correlation_steps;
	message->n_byte_counts = batch->byte_count_count;
	message->byte_counts = batch->byte_counts;
	message->n_callers = batch->has_callers ? batch->event_count : 0;
	message->callers = batch->callers;
	for (size_t i = 0; i < message->n_callers; i++)
		caller_table_announce(batch->callers[i]);
	return true;
}
