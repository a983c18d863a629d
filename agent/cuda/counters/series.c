#include "agent/cuda/counters/series.h"

#include "agent/link/link.h"

static bool take_step(Acu__SamplingStep *step, Acu__SamplingAction action)
{
	step->action = action;

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(SAMPLING, sampling, step));
	bool is_taken = reply && reply->kind_case == ACU__WORKER_REPLY__KIND_SAMPLES;
	message_free(reply);
	return is_taken;
}

bool series_begin_launch(unsigned pass, uint32_t place, uint64_t duration_ns)
{
	Acu__SamplingStep step = ACU__SAMPLING_STEP__INIT;

	step.pass = pass;
	step.place = place;
	step.duration_ns = duration_ns;
	return take_step(&step, ACU__SAMPLING_ACTION__START_BURST);
}

bool series_end_launch(void)
{
	Acu__SamplingStep step = ACU__SAMPLING_STEP__INIT;

	return take_step(&step, ACU__SAMPLING_ACTION__READ_BURST);
}
