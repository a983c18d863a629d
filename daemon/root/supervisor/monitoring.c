#include "daemon/root/supervisor/monitoring.h"

#include "daemon/root/supervisor/exporter_link.h"
#include "daemon/root/totals/card_sampler.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/support/clock.h"

#define SERIES_IDLE_NS (NS_PER_SECOND * 24 * 3600)

struct monitoring {
	struct requests *requests;
	struct exporter_link *exporter;
	/* Of struct card_sampler. */
	GPtrArray *cards;
};

static void count_claim(const struct lease_claim *claim, void *data)
{
	Acu__Scrape *scrape = data;

	++*(claim->is_held ? &scrape->held_leases : &scrape->lease_waiters);
}

static void send_scrape(void *owner, struct channel *exporter)
{
	const struct monitoring *monitoring = owner;
	struct requests *requests = monitoring->requests;
	g_autoptr(GPtrArray) cards = g_ptr_array_new();
	Acu__Dispatches dispatches = dispatch_table_totals(requests->dispatches);
	Acu__Scrape scrape = ACU__SCRAPE__INIT;

	for (guint i = 0; i < monitoring->cards->len; i++)
		g_ptr_array_add(cards, card_sampler_state(monitoring->cards->pdata[i]));
	lease_table_visit(requests->leases, count_claim, &scrape);
	scrape.sessions = requests->sessions.length;
	scrape.service_counts = &requests->service_counts;
	scrape.n_cards = cards->len;
	scrape.cards = (Acu__CardCounters **)cards->pdata;
	scrape.dispatches = &dispatches;
	channel_send(exporter, &scrape.base);
}

static void start_cards(GPtrArray *cards, const struct card_settings *orders)
{
	g_autoptr(GPtrArray) devices = backend_list_all_devices();

	for (guint card = 0; card < devices->len; card++) {
		const struct listed_device *device = devices->pdata[card];

		if (device->backend->sampling)
			g_ptr_array_add(cards, card_sampler_create(orders, device, card));
	}
}

struct monitoring *monitoring_create(struct event_base *loop, struct requests *requests,
				     const struct config *config, int listener)
{
	struct monitoring *monitoring = g_new(struct monitoring, 1);
	unsigned interval_seconds = config->limits[LIMIT_INTERVAL_SECONDS];

	requests->dispatches = dispatch_table_create((struct dispatch_limits){
		config->shows_kernel_names ? config->limits[LIMIT_KERNEL_SERIES] : 0,
		config->limits[LIMIT_KERNEL_SERIES_PER_USER], SERIES_IDLE_NS });
	*monitoring = (struct monitoring){
		requests,
		exporter_link_create(loop, listener, interval_seconds, send_scrape, monitoring),
		g_ptr_array_new_with_free_func((GDestroyNotify)card_sampler_destroy),
	};
	if (config->profile)
		start_cards(monitoring->cards,
			    &(struct card_settings){ loop, requests->leases, config->profile,
						     interval_seconds });
	return monitoring;
}

void monitoring_destroy(struct monitoring *monitoring)
{
	exporter_link_destroy(monitoring->exporter);
	g_ptr_array_unref(monitoring->cards);
	g_clear_pointer(&monitoring->requests->dispatches, dispatch_table_destroy);
	g_free(monitoring);
}
