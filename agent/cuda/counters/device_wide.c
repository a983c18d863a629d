/* acud reads the counters of the whole device, while the program runs one launch at a time. */
#include <stdio.h>
#include <string.h>

#include "agent/cuda/counters/route.h"
#include "agent/link/link.h"

static bool gather(struct counters *counters, const ProtobufCBinaryData *data)
{
	uint8_t *grown = realloc(counters->image.bytes, counters->image.size + data->len);

	if (!grown)
		return false;
	memcpy(grown + counters->image.size, data->data, data->len);
	counters->image.bytes = grown;
	counters->image.size += data->len;
	return true;
}

static bool take_step(struct counters *counters, Acu__SamplingAction action)
{
	Acu__SamplingStep step = ACU__SAMPLING_STEP__INIT;

	step.action = action;
	step.pass = counters->next_pass;
	step.is_kernel = counters->setup.counted == COUNT_KERNELS;
	step.has_only_idled = counters->has_only_idled;
	step.is_fast = counters->setup.plan != counters->context->device->plan;

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(SAMPLING, sampling, &step));
	bool is_taken = reply && reply->kind_case == ACU__WORKER_REPLY__KIND_SAMPLES &&
			(!reply->samples->data.len || gather(counters, &reply->samples->data));
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_REFUSAL &&
	    !counters->is_refused_by_daemon) {
		snprintf(counters->refusal, REFUSAL_BYTES, "%s", reply->refusal);
		counters->is_refused_by_daemon = true;
	}
	message_free(reply);
	return is_taken;
}

static bool rewind_to(struct counters *counters, unsigned pass)
{
	free(counters->image.bytes);
	counters->image.bytes = NULL;
	counters->image.size = 0;
	counters->next_pass = pass;
	return true;
}

static void shut_down(struct counters *counters, bool is_entered)
{
	(void)is_entered;
	rewind_to(counters, 0);
	take_step(counters, ACU__SAMPLING_ACTION__FREE_COUNTERS);
}

static bool start_pass(struct counters *counters)
{
	return take_step(counters, ACU__SAMPLING_ACTION__BEGIN_PASS);
}

static bool stop_pass(struct counters *counters, bool is_first, unsigned launch_count)
{
	(void)is_first, (void)launch_count;
	return !api.cuCtxSynchronize() && take_step(counters, ACU__SAMPLING_ACTION__END_PASS);
}

static bool push_range(struct counters *counters, unsigned index)
{
	(void)index;
	return !api.cuCtxSynchronize() && take_step(counters, ACU__SAMPLING_ACTION__BEGIN_LAUNCH);
}

static bool pop_range(struct counters *counters)
{
	return !api.cuCtxSynchronize() && take_step(counters, ACU__SAMPLING_ACTION__END_LAUNCH);
}

static bool drop_range(struct counters *counters)
{
	return take_step(counters, ACU__SAMPLING_ACTION__DROP_LAUNCH);
}

const struct route device_wide_route = {
	.shut_down = shut_down,
	.rewind_to = rewind_to,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.push_range = push_range,
	.pop_range = pop_range,
	.drop_range = drop_range,
};
