#include "daemon/user/worker/relay.h"

#include <errno.h>

#include "daemon/user/devices/sampled_counters.h"
#include "proto/protocol.h"
#include "proto/support/counters_busy.h"

static int ask(const struct relay *relay, const char *uuid, Acu__SamplingAction action,
	       const GPtrArray *counters, Acu__BurstShape *burst)
{
	Acu__SamplingRequest question = ACU__SAMPLING_REQUEST__INIT;

	question.ticket = relay->ticket;
	question.device_uuid = (char *)uuid;
	question.action = action;
	question.burst = burst;
	question.is_kernel = relay->is_kernel;
	question.has_only_idled = relay->has_only_idled;
	if (counters) {
		question.n_counters = counters->len;
		question.counters = (char **)counters->pdata;
	}
	return ASK_SUPERVISOR(relay->session, SAMPLING, sampling, &question);
}

int relay_inspect(const struct relay *relay, const char *uuid)
{
	return ask(relay, uuid, ACU__SAMPLING_ACTION__INSPECT, NULL, NULL);
}

static int start_burst(struct relay *relay, const struct device *device,
		       const Acu__SamplingStep *step)
{
	struct series *series = window_series(relay->window, step->place, device);
	Acu__BurstShape shape = ACU__BURST_SHAPE__INIT;

	if (!series || step->pass >= device->series->passes)
		return -EPROTO;
	if (series_has_pass(series, step->pass))
		return TELL_AGENT(relay->agent, REFUSAL, refusal, "it has that pass");

	const GPtrArray *names = sampled_counters_pass(device->series->counters, step->pass);
	shape.interval_ns = series_choose_interval(
		relay->session->request->settings->series_interval_ns, step->duration_ns);
	shape.sample_count = BURST_SAMPLES_MAX;
	shape.counts = names->len;
	shape.ends_when_read = true;
	relay->device = device;
	relay->pass = step->pass;
	relay->place = step->place;
	series->expected_ns = step->duration_ns;
	return ask(relay, device->report->uuid, step->action, names, &shape);
}

static bool is_of_series(Acu__SamplingAction action)
{
	return action == ACU__SAMPLING_ACTION__START_BURST ||
	       action == ACU__SAMPLING_ACTION__READ_BURST;
}

static int take_series_step(struct relay *relay, const struct device *device,
			    const Acu__SamplingStep *step)
{
	bool has_started = relay->action == ACU__SAMPLING_ACTION__START_BURST;

	relay->action = step->action;
	if (step->action == ACU__SAMPLING_ACTION__START_BURST)
		return start_burst(relay, device, step);
	if (!has_started || relay->pass >= device->series->passes)
		return -EPROTO;
	relay->device = device;
	return ask(relay, device->report->uuid, step->action, NULL, NULL);
}

/* Returns why the step has failed, or "". */
static char *take_series_answer(const struct relay *relay, const struct device *device,
				const Acu__SamplingAnswer *answer)
{
	struct series *series = window_series(relay->window, relay->place, device);

	if (!series || (relay->action == ACU__SAMPLING_ACTION__START_BURST && !*answer->refusal))
		return "";
	return series_add_burst(series, device->series, relay->pass, answer);
}

int relay_step(struct relay *relay, const struct device *device, const Acu__SamplingStep *step)
{
	bool begins_pass = step->action == ACU__SAMPLING_ACTION__BEGIN_PASS;

	if (!relay->device && device && device_series_passes(device) && is_of_series(step->action))
		return take_series_step(relay, device, step);
	if (relay->device || !device || !device->plan.is_device_wide ||
	    step->pass >= device->plan.passes || step->action <= ACU__SAMPLING_ACTION__INSPECT ||
	    step->action > ACU__SAMPLING_ACTION__FREE_COUNTERS ||
	    (step->is_fast && !device_fast_plan(device)->passes))
		return -EPROTO;
	relay->device = device;
	relay->action = step->action;
	relay->is_kernel = step->is_kernel;
	relay->has_only_idled = step->has_only_idled;
	relay->pass = step->is_fast ? device->plan.passes : step->pass;
	return ask(relay, device->report->uuid, step->action,
		   begins_pass ? sampled_counters_pass(device->counters, relay->pass) : NULL, NULL);
}

int relay_answer(struct relay *relay, const Acu__SamplingAnswer *answer, char *keeper)
{
	const struct device *device = g_steal_pointer(&relay->device);
	g_autoptr(GByteArray) data = g_byte_array_new();
	Acu__Samples samples = ACU__SAMPLES__INIT;
	Acu__WorkerReply reply = MESSAGE_WITH(ACU__WORKER_REPLY, SAMPLES, samples, &samples);

	if (!device)
		return -EPROTO;

	char *refusal = is_of_series(relay->action) ? take_series_answer(relay, device, answer)
						    : answer->refusal;
	if (*refusal)
		reply = (Acu__WorkerReply)MESSAGE_WITH(
			ACU__WORKER_REPLY, REFUSAL, refusal,
			keeper && strstr(refusal, WHY_BUSY) ? keeper : refusal);
	else if (relay->action == ACU__SAMPLING_ACTION__END_PASS &&
		 !sampled_counters_append(device->counters, data, relay->pass, answer->values,
					  answer->n_values))
		return -EPROTO;
	samples.data = (ProtobufCBinaryData){ data->len, data->data };
	return channel_send(relay->agent, &reply.base);
}
