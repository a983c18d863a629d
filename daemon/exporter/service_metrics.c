#include "daemon/exporter/service_metrics.h"

#include <stdbool.h>

#include "config.h"
#include "daemon/exporter/exposition.h"
#include "proto/support/clock.h"

static void write_counters(const Acu__Scrape *scrape, struct family family, bool is_time)
{
	for (size_t i = 0; i < scrape->n_cards; i++) {
		const Acu__CardCounters *card = scrape->cards[i];

		for (size_t j = 0; j < card->n_counters; j++) {
			const Acu__CounterTotal *total = card->counters[j];

			family_add(&family, is_time ? total->seconds : total->value,
				   CARD_LABEL(card->card), "name", total->name, NULL);
		}
	}
}

static void write_sampling(const Acu__Scrape *scrape, GString *page)
{
	struct family active = { page, "acu_sampler_active",
				 "Whether the hardware counters are being read.", false };
	struct family yields = { page, "acu_sampler_yields_total",
				 "Times that the counters were handed to a profile.", false };
	struct family gaps = { page, "acu_sampler_gap_seconds_total",
			       "Time in which the hardware counters were not read.", false };
	Acu__CardCounters *const *cards = scrape->cards;

	for (size_t i = 0; i < scrape->n_cards; i++)
		family_add(&active, cards[i]->is_sampling, CARD_LABEL(cards[i]->card), NULL);
	for (size_t i = 0; i < scrape->n_cards; i++)
		family_add(&yields, (double)cards[i]->yields, CARD_LABEL(cards[i]->card), NULL);
	for (size_t i = 0; i < scrape->n_cards; i++) {
		family_add(&gaps, cards[i]->setup_seconds, CARD_LABEL(cards[i]->card), "reason",
			   "setup", NULL);
		family_add(&gaps, cards[i]->yielded_seconds, CARD_LABEL(cards[i]->card), "reason",
			   "profile", NULL);
		family_add(&gaps, cards[i]->failed_seconds, CARD_LABEL(cards[i]->card), "reason",
			   "failure", NULL);
	}
}

static void add_kernel(struct family *family, double value, const Acu__KernelTotal *kernel)
{
	const Acu__Job *job = kernel->job;

	if (job)
		family_add(family, value, CARD_LABEL(kernel->card), "kernel", kernel->name,
			   "slurm_job", job->slurm_job, "slurm_step", job->slurm_step, "pod",
			   job->pod, NULL);
	else
		family_add(family, value, CARD_LABEL(kernel->card), "kernel", kernel->name, NULL);
}

static void write_dispatches(const Acu__Dispatches *dispatches, GString *page)
{
	struct family counts = { page, "acu_kernel_dispatches_total",
				 "Launches of the kernel in monitored programs.", false };
	struct family times = { page, "acu_kernel_duration_seconds_total",
				"Time that those launches took on the device.", false };
	Acu__KernelTotal *const *kernels = dispatches->kernels;

	for (size_t i = 0; i < dispatches->n_kernels; i++)
		add_kernel(&counts, (double)kernels[i]->dispatches, kernels[i]);
	for (size_t i = 0; i < dispatches->n_kernels; i++)
		add_kernel(&times, (double)kernels[i]->nanoseconds / NS_PER_SECOND, kernels[i]);
	family_write_single(page, "acu_kernel_dropped_dispatches_total",
			    "Launches in monitored programs that were not counted.",
			    (double)dispatches->dropped);
}

static void write_state(const Acu__Scrape *scrape, GString *page)
{
	const Acu__ServiceCounts *service = scrape->service_counts;
	const struct {
		const char *name, *help;
		uint64_t value;
	} counts[] = {
		{ "acu_kernel_unfinished_processes_total",
		  "Monitored programs that ended before their last launches were counted.",
		  service->unfinished_processes },
		{ "acu_kernel_uncounted_processes_total",
		  "Monitored programs that were turned away.", service->uncounted_processes },
		{ "acud_sessions", "Connections that are open.", scrape->sessions },
		{ "acud_sessions_queued", "Sessions that wait for memory.",
		  scrape->queued_sessions },
		{ "acud_sessions_started_total", "Connections that were taken.",
		  service->connections },
		{ "acud_sessions_refused_total", "Connections that were turned away.",
		  service->refused_connections },
		{ "acud_sessions_dismissed_total",
		  "Sessions that were ended by a limit or on request.",
		  service->dismissed_sessions },
		{ "acud_workers_failed_total", "Workers that were killed or failed.",
		  service->failed_workers },
		{ "acud_leases_held", "Processes that have a device's counters.",
		  scrape->held_leases },
		{ "acud_leases_waiting", "Processes that wait for them.", scrape->lease_waiters },
		{ "acud_leases_granted_total", "Leases that were granted.",
		  service->granted_leases },
		{ "acud_leases_timed_out_total", "Waits that ended without a lease.",
		  service->timed_out_leases },
		{ "acud_leases_expired_total", "Leases that were taken away.",
		  service->expired_leases },
	};

	family_add(&(struct family){ page, "acud_build_info", "The version of acud.", false }, 1,
		   "version", ACU_VERSION, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		family_write_single(page, counts[i].name, counts[i].help, (double)counts[i].value);
	family_write_single(page, "acud_lease_wait_seconds_total",
			    "Time that the granted leases were waited for.",
			    service->lease_wait_seconds);
}

void service_metrics_write(const Acu__Scrape *scrape, GString *page)
{
	write_counters(scrape,
		       (struct family){ page, "acu_hardware_events_total",
					"A hardware counter, summed over the device.", false },
		       false);
	write_counters(scrape,
		       (struct family){ page, "acu_hardware_sampled_seconds_total",
					"Time for which that counter was read.", false },
		       true);
	write_sampling(scrape, page);
	write_dispatches(scrape->dispatches, page);
	write_state(scrape, page);
}
