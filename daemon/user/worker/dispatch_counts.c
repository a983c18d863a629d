#include "daemon/user/worker/dispatch_counts.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/demangle.h"
#include "daemon/base/kernel_totals.h"
#include "daemon/user/worker/agent_records.h"
#include "proto/protocol.h"

/* nanomsg forgets an answer if the connection ends before that has been read. */
#define LINGER_US 200000

struct dispatch_counts {
	struct session *session;
	/* NULL until the agent has connected. */
	struct channel *agent;
	bool has_agent_spoken;
	bool is_leaving;
	/* By the id in the device's plan. */
	unsigned cards[SESSION_MAX_DEVICES];
	unsigned device_count;
	/* Messages of the present batch that the supervisor has yet to answer. */
	unsigned unanswered;
};

static char *label_of(const char *symbol)
{
	g_autofree char *demangled = demangle_full(symbol);
	g_autofree char *text = g_utf8_make_valid(demangled, -1);
	const char *end;

	/* It stops before a character that the limit would cut. */
	g_utf8_validate_len(text, strnlen(text, MONITORED_NAME_MAX_BYTES), &end);
	return g_strndup(text, end - text);
}

static Acu__KernelTotal *find_total(GPtrArray *totals, GHashTable *known, unsigned card,
				    const char *symbol)
{
	Acu__KernelTotal wanted = ACU__KERNEL_TOTAL__INIT;

	wanted.card = card;
	wanted.name = label_of(symbol);

	Acu__KernelTotal *total = g_hash_table_lookup(known, &wanted);
	if (total) {
		g_free(wanted.name);
		return total;
	}
	total = g_memdup2(&wanted, sizeof(wanted));
	g_hash_table_add(known, total);
	g_ptr_array_add(totals, total);
	return total;
}

/*
 * The batch must be sound. `cards` has the card of each of its devices.
 * Returns an array of Acu__KernelTotal, for g_ptr_array_unref().
 */
static GPtrArray *dispatch_sums_of(const Acu__TraceBatch *batch, const unsigned *cards)
{
	GPtrArray *totals = g_ptr_array_new_with_free_func(kernel_total_free);
	g_autoptr(GHashTable) known = kernel_total_set_create();
	Acu__KernelTotal **by_site = g_new0(Acu__KernelTotal *, batch->n_sites);

	for (size_t i = 0; i < batch->n_site_places; i++) {
		const Acu__TraceSite *site = batch->sites[batch->site_places[i]];
		Acu__KernelTotal **total = &by_site[batch->site_places[i]];

		if (site->kind != ACU__TRACE_KIND__TRACE_KERNEL)
			continue;
		if (!*total)
			*total = find_total(totals, known, cards[site->device], site->name);
		(*total)->dispatches++;
		(*total)->nanoseconds += batch->durations[i];
	}
	g_free(by_site);
	return totals;
}

static int refuse(const struct dispatch_counts *counts, const char *why)
{
	return TELL_AGENT(counts->agent, REFUSAL, refusal, (char *)why);
}

static int acknowledge(const struct dispatch_counts *counts)
{
	Acu__Ack ack = ACU__ACK__INIT;

	return TELL_AGENT(counts->agent, ACK, ack, &ack);
}

static int refuse_runtime(const struct dispatch_counts *counts)
{
	const GPtrArray *absent = counts->session->platform.absent;
	g_autoptr(GString) why = g_string_new("acud has no back end for them");

	for (guint i = 0; i < absent->len; i++)
		g_string_append_printf(why, "; %s", (char *)absent->pdata[i]);
	return refuse(counts, why->str);
}

static int on_hello(const struct dispatch_counts *counts, const Acu__Hello *hello)
{
	const struct backend_setup *usable =
		platform_find(&counts->session->platform, hello->runtime);
	Acu__Welcome welcome = ACU__WELCOME__INIT;
	Acu__Settings settings = ACU__SETTINGS__INIT;
	Acu__Filter filter = ACU__FILTER__INIT;

	if (!usable)
		return refuse_runtime(counts);
	ASK_SERVICE(counts->session, OWES_DISPATCHES, owes_dispatches, true);
	settings.filter = &filter;
	settings.trace_kinds =
		1U << ACU__TRACE_KIND__TRACE_KERNEL | 1U << ACU__TRACE_KIND__TRACE_GAP;
	settings.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
	settings.ignore_profiler_calls = true;
	welcome.settings = &settings;
	welcome.driver_library = (char *)usable->driver_library;
	welcome.tools_library = (char *)usable->tools_library;
	welcome.has_opaque_modules = usable->backend->has_opaque_modules;
	return TELL_AGENT(counts->agent, WELCOME, welcome, &welcome);
}

static int on_device(struct dispatch_counts *counts, const Acu__DeviceReport *report)
{
	unsigned card = platform_place_device(&counts->session->platform, report).index;
	Acu__DevicePlan plan = ACU__DEVICE_PLAN__INIT;

	if (card >= MONITORED_CARDS_MAX || counts->device_count == SESSION_MAX_DEVICES)
		return refuse(counts, "too many devices");
	plan.device = counts->device_count++;
	counts->cards[plan.device] = card;
	return TELL_AGENT(counts->agent, PLAN, plan, &plan);
}

static int on_batch(struct dispatch_counts *counts, const Acu__TraceBatch *batch)
{
	Acu__Dispatches part = ACU__DISPATCHES__INIT;

	if (!agent_records_is_sound(batch, counts->device_count))
		return -EPROTO;

	g_autoptr(GPtrArray) totals = dispatch_sums_of(batch, counts->cards);
	/* The runtime records nothing but kernels, so that is what it dropped. */
	part.dropped = batch->dropped_kernels + batch->dropped_unknown;
	for (size_t sent = 0; sent < totals->len || part.dropped; sent += part.n_kernels) {
		part.n_kernels = MIN(totals->len - sent, MONITORED_KERNELS_PER_MESSAGE);
		part.kernels = part.n_kernels ? (Acu__KernelTotal **)totals->pdata + sent : NULL;
		ASK_SUPERVISOR(counts->session, DISPATCHES, dispatches, &part);
		counts->unanswered++;
		part.dropped = 0;
	}
	return counts->unanswered ? 0 : acknowledge(counts);
}

static int on_goodbye(struct dispatch_counts *counts)
{
	Acu__Dispatches last = ACU__DISPATCHES__INIT;

	last.is_last = true;
	counts->unanswered++;
	return ASK_SUPERVISOR(counts->session, DISPATCHES, dispatches, &last);
}

static void leave_if_due(const struct dispatch_counts *counts)
{
	if (!counts->is_leaving || !counts->has_agent_spoken || counts->unanswered)
		return;
	channel_set_reading(counts->agent, false);
	event_base_loopexit(counts->session->loop, &(struct timeval){ .tv_usec = LINGER_US });
}

void dispatch_counts_leave(struct dispatch_counts *counts)
{
	counts->is_leaving = true;
	leave_if_due(counts);
}

int dispatch_counts_on_counted(struct dispatch_counts *counts)
{
	if (!counts->unanswered)
		return -EPROTO;
	counts->unanswered--;
	leave_if_due(counts);
	return counts->unanswered ? 0 : acknowledge(counts);
}

static int on_message(void *owner, void *data)
{
	struct dispatch_counts *counts = owner;
	const Acu__AgentMessage *message = data;

	/* An agent waits for each answer, which bounds what is queued for it and the supervisor. */
	if (counts->unanswered || channel_unsent_bytes(counts->agent))
		return -EPROTO;
	counts->has_agent_spoken = true;

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_HELLO:
		leave_if_due(counts);
		return on_hello(counts, message->hello);
	case ACU__AGENT_MESSAGE__KIND_DEVICE:
		return on_device(counts, message->device);
	case ACU__AGENT_MESSAGE__KIND_TRACE:
		return on_batch(counts, message->trace);
	case ACU__AGENT_MESSAGE__KIND_TRACE_END:
		return on_goodbye(counts);
	default:
		return -EPROTO;
	}
}

/* nanomsg connects anew if it was not greeted in time. */
static void on_end(void *owner, int error)
{
	struct dispatch_counts *counts = owner;

	if (error || counts->has_agent_spoken)
		event_base_loopbreak(counts->session->loop);
}

static const struct channel_handlers handlers = { &acu__agent_message__descriptor, on_message,
						  on_end };

void dispatch_counts_take_client(struct dispatch_counts *counts)
{
	counts->agent = counts->session->client;
	counts->has_agent_spoken = true;
	channel_set_handlers(counts->agent, &handlers, counts);
}

void dispatch_counts_accept(struct session *session, int fd)
{
	struct dispatch_counts *counts = session->dispatch_counts;

	if (counts->has_agent_spoken) {
		close(fd);
		return;
	}
	channel_destroy(counts->agent);
	counts->agent = channel_create(session->loop, fd, &handlers, counts);
}

struct dispatch_counts *dispatch_counts_create(struct session *session, GError **error)
{
	if (!platform_probe(&session->platform, error))
		return NULL;

	struct dispatch_counts *counts = g_new0(struct dispatch_counts, 1);
	counts->session = session;
	return counts;
}

void dispatch_counts_destroy(struct dispatch_counts *counts)
{
	if (counts && counts->agent != counts->session->client)
		channel_destroy(counts->agent);
	g_free(counts);
}
