/* Whatever it is asked, the sampler keeps its device's order of steps and no earlier pass's values.
 */
#include "daemon/root/sampler/sampler.h"

#include <sys/socket.h>

#include "proto/channel.h"
#include "proto/message.h"
#include "proto/support/failure.h"
#include "sampling.pb-c.h"
#include "tests/fuzz/composer.h"

/* Each value is the number of the pass that counted it. */
struct sampled_device {
	struct choices *choices;
	size_t counter_count;
	unsigned pass;
	unsigned kept_count;
	bool is_running;
	bool is_in_launch;
	bool awaits_answer;
};

static bool may_fail(struct sampled_device *device, GError **error)
{
	return choose(device->choices) < 240 || fail(error, "the device failed");
}

static void free_counters(struct sampled_device *device)
{
	device->counter_count = device->kept_count = 0;
	device->is_running = device->is_in_launch = false;
}

static bool program(struct sampled_device *device, const char *const *names, size_t count,
		    GError **error)
{
	(void)names;
	free_counters(device);
	device->pass++;
	device->counter_count = may_fail(device, error) ? count : 0;
	return !*error;
}

static bool start(struct sampled_device *device, GError **error)
{
	g_assert(device->counter_count && !device->is_running);
	device->is_running = may_fail(device, error);
	return device->is_running;
}

static bool begin_launch(struct sampled_device *device, bool has_only_idled, GArray *values,
			 GError **error)
{
	(void)has_only_idled;
	(void)values;
	g_assert(!device->is_in_launch);
	device->is_in_launch = true;
	return device->is_running || start(device, error);
}

static void end_launch(struct sampled_device *device, bool is_kept, bool is_kernel)
{
	(void)is_kernel;
	g_assert(device->is_running && device->is_in_launch);
	device->is_in_launch = false;
	device->kept_count += is_kept;
}

static bool drain_launch(struct sampled_device *device, GArray *values, GError **error)
{
	double pass = device->pass;

	g_assert(device->is_running);
	for (; device->kept_count; device->kept_count--)
		for (size_t i = 0; i < device->counter_count; i++)
			g_array_append_val(values, pass);
	return may_fail(device, error);
}

static bool pause_samples(struct sampled_device *device, GArray *values, GError **error)
{
	bool is_drained = !device->is_running || drain_launch(device, values, error);

	g_assert(!device->is_in_launch);
	device->is_running = false;
	return is_drained;
}

static bool drain_totals(struct sampled_device *device, GError **error)
{
	(void)error;
	g_assert(device->is_running);
	return true;
}

static bool read_totals(struct sampled_device *device, double *values, double *seconds,
			GError **error)
{
	g_assert(device->is_running);
	for (size_t i = 0; i < device->counter_count; i++)
		values[i] = device->pass;
	*seconds = choose(device->choices);
	return may_fail(device, error);
}

static bool start_burst(struct sampled_device *device, const char *const *names, size_t count,
			const Acu__BurstShape *shape, int64_t *length_ns, GError **error)
{
	g_assert(shape->counts <= count && count <= SAMPLING_PASS_MAX_COUNTERS);
	*length_ns = 0;
	return program(device, names, count, error) && start(device, error);
}

static bool stop_burst(struct sampled_device *device, GError **error)
{
	g_assert(device->is_running);
	device->is_running = false;
	return may_fail(device, error);
}

static bool read_burst(struct sampled_device *device, GArray *times, GArray *values, GError **error)
{
	double pass = device->pass;

	g_assert(!device->is_running && !times->len);
	for (size_t i = 0; i < device->counter_count; i++)
		g_array_append_val(values, pass);
	return may_fail(device, error);
}

static int on_answer(void *owner, void *message)
{
	struct sampled_device *device = owner;
	const Acu__SamplingAnswer *answer = message;

	g_assert(!answer->n_values ||
		 (!*answer->refusal && answer->n_values % device->counter_count == 0));
	for (size_t i = 0; i < answer->n_values; i++)
		g_assert(answer->values[i] == device->pass);
	device->awaits_answer = false;
	return 0;
}

static void on_end(void *owner, int error)
{
	(void)owner;
	g_error("the sampler hung up: %s", g_strerror(-error));
}

/* The composer sets one field, and its lists are too short to reach the limit. */
static void ask(struct channel *channel, struct choices *choices)
{
	g_autoptr(GByteArray) bytes = compose(choices, &acu__sampling_request__descriptor);
	Acu__SamplingRequest *composed =
		message_unpack(&acu__sampling_request__descriptor, bytes->data, bytes->len);
	Acu__SamplingRequest request = ACU__SAMPLING_REQUEST__INIT;
	Acu__BurstShape burst = ACU__BURST_SHAPE__INIT;
	char *names[2 * UINT8_MAX];

	request.action = choose(choices) % (ACU__SAMPLING_ACTION__READ_BURST + 2);
	burst.interval_ns = 100 * choose(choices);
	burst.sample_count = choose(choices);
	burst.counts = choose(choices);
	request.burst = choose(choices) ? &burst : NULL;
	request.counters = names;
	request.n_counters = 2 * (size_t)choose(choices);
	for (size_t i = 0; i < request.n_counters; i++)
		names[i] = "a";
	channel_send(channel, composed && choose(choices) > 192 ? &composed->base : &request.base);
	message_free(composed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct sampling_operations operations = {
		.program = program,
		.begin_launch = begin_launch,
		.end_launch = end_launch,
		.drain_launch = drain_launch,
		.pause = pause_samples,
		.drain_totals = drain_totals,
		.plan_totals = program,
		.start_totals = start,
		.read_totals = read_totals,
		.start_burst = start_burst,
		.stop_burst = stop_burst,
		.read_burst = read_burst,
		.free_counters = free_counters,
		.close_device = free_counters,
	};
	static const struct channel_handlers handlers = { &acu__sampling_answer__descriptor,
							  on_answer, on_end };
	struct event_base *loop = event_base_new();
	struct choices choices = { data, size };
	struct sampled_device device = { .choices = &choices };
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);

	struct channel *channel = channel_create(loop, pair[0], &handlers, &device);
	struct sampler *sampler = sampler_create(
		loop, pair[1], (struct sampler_source){ &operations, &device, "chip", NULL });
	while (choices.size) {
		ask(channel, &choices);
		for (device.awaits_answer = true; device.awaits_answer;)
			event_base_loop(loop, EVLOOP_ONCE);
	}
	sampler_destroy(sampler);
	channel_destroy(channel);
	event_base_free(loop);
	return 0;
}
