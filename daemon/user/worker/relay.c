#include "daemon/user/worker/relay.h"

#include <errno.h>

#include "daemon/user/devices/sampled_counters.h"
#include "proto/support/counters_busy.h"

static int ask(const struct relay *relay, const char *uuid, Acu__SamplingAction action,
	       const GPtrArray *counters)
{
	Acu__SamplingRequest question = ACU__SAMPLING_REQUEST__INIT;

	question.ticket = relay->ticket;
	question.device_uuid = (char *)uuid;
	question.action = action;
	if (counters) {
		question.n_counters = counters->len;
		question.counters = (char **)counters->pdata;
	}
	return ASK_SUPERVISOR(relay->session, SAMPLING, sampling, &question);
}

int relay_inspect(const struct relay *relay, const char *uuid)
{
	return ask(relay, uuid, ACU__SAMPLING_ACTION__INSPECT, NULL);
}

int relay_step(struct relay *relay, const struct device *device, const Acu__SamplingStep *step)
{
	bool begins_pass = step->action == ACU__SAMPLING_ACTION__BEGIN_PASS;

	if (relay->device || !device || !device->plan.is_device_wide ||
	    step->pass >= device->plan.passes || step->action <= ACU__SAMPLING_ACTION__INSPECT ||
	    step->action > ACU__SAMPLING_ACTION__FREE_COUNTERS)
		return -EPROTO;
	relay->device = device;
	relay->action = step->action;
	relay->pass = step->pass;
	return ask(relay, device->report->uuid, step->action,
		   begins_pass ? sampled_counters_pass(device->counters, step->pass) : NULL);
}

int relay_answer(struct relay *relay, const Acu__SamplingAnswer *answer, char *keeper)
{
	const struct device *device = g_steal_pointer(&relay->device);
	g_autoptr(GByteArray) data = g_byte_array_new();
	Acu__Samples samples = ACU__SAMPLES__INIT;
	Acu__WorkerReply reply = MESSAGE_WITH(ACU__WORKER_REPLY, SAMPLES, samples, &samples);

	if (!device)
		return -EPROTO;
	if (*answer->refusal)
		reply = (Acu__WorkerReply)MESSAGE_WITH(
			ACU__WORKER_REPLY, REFUSAL, refusal,
			keeper && strstr(answer->refusal, WHY_BUSY) ? keeper : answer->refusal);
	else if (relay->action == ACU__SAMPLING_ACTION__END_PASS &&
		 !sampled_counters_append(device->counters, data, relay->pass, answer->values,
					  answer->n_values))
		return -EPROTO;
	samples.data = (ProtobufCBinaryData){ data->len, data->data };
	return channel_send(relay->agent, &reply.base);
}
