#include "agent/cuda/source/warp_interval.h"

#include "agent/link/link.h"
#include "proto/protocol.h"

/* A compute unit gives one sample for each interval. On an H100, 966,000 of them fit 8 MiB. */
#define SAMPLE_BYTES 8
/* A launch may take longer in this pass than in the first. */
#define MARGIN 1.25
/* A larger buffer takes longer to set up, and a full one 0.1 s to read. */
#define BUFFER_BYTES (16UL << 20)
#define BUFFER_MAX_BYTES (512UL << 20)

static struct {
	/* NULL outside a replayed window. */
	Acu__WorkerReply *reply;
	const struct device *device;
	struct sampling_setup pass;
} window;

static bool can_hold(struct sampling_setup setup, const struct device *device, uint64_t duration_ns)
{
	return MARGIN * (double)duration_ns * device->cycles_per_ns * SAMPLE_BYTES <=
	       (double)(setup.buffer_bytes << setup.exponent);
}

static struct sampling_setup setup_for(const struct device *device, uint64_t duration_ns)
{
	struct sampling_setup setup = { false, SAMPLING_EXPONENT_MIN, BUFFER_BYTES };
	uint32_t fixed = settings->sampling_interval_cycles;

	while (setup.exponent < SAMPLING_EXPONENT_MAX &&
	       (fixed ? 1U << setup.exponent < fixed : !can_hold(setup, device, duration_ns)))
		setup.exponent++;
	while (setup.buffer_bytes < BUFFER_MAX_BYTES && !can_hold(setup, device, duration_ns))
		setup.buffer_bytes *= 2;
	return setup;
}

static void forget_window(void)
{
	message_free(window.reply);
	window.reply = NULL;
}

void sampling_rate_begin_window(const struct device *device)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	forget_window();
	window.reply = link_call(AGENT_MESSAGE(DURATIONS_CHECK, durations_check, &empty));
	window.device = device;
	window.pass.exponent = 0;
	if (window.reply && window.reply->kind_case != ACU__WORKER_REPLY__KIND_DURATIONS)
		forget_window();
}

bool sampling_rate_next_pass(void)
{
	struct sampling_setup next = { .exponent = SAMPLING_EXPONENT_MAX + 1 };

	for (size_t i = 0; window.reply && i < window.reply->durations->n_launches; i++) {
		uint64_t duration_ns = window.reply->durations->launches[i];
		struct sampling_setup own = setup_for(window.device, duration_ns);

		if (duration_ns && own.exponent > window.pass.exponent &&
		    (own.exponent < next.exponent ||
		     (own.exponent == next.exponent && own.buffer_bytes > next.buffer_bytes)))
			next = own;
	}
	window.pass = next;
	if (!next.buffer_bytes)
		forget_window();
	return window.reply != NULL;
}

struct sampling_setup sampling_rate_setup(const struct device *device)
{
	return window.reply ? window.pass : setup_for(device, device->plan->longest_launch_ns);
}

bool sampling_rate_includes(uint32_t place)
{
	const Acu__Durations *durations = window.reply ? window.reply->durations : NULL;

	return !durations || (place < durations->n_launches && durations->launches[place] &&
			      setup_for(window.device, durations->launches[place]).exponent ==
				      window.pass.exponent);
}
