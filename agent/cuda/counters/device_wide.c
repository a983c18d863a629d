/* acud reads the counters of the whole device, while the program runs one launch at a time. */
#include <string.h>

#include "agent/cuda/counters/route.h"
#include "agent/link/link.h"

#define OBJECTIONS_MAX 32

static struct hold *hold;

static struct {
	uint8_t *bytes;
	size_t size;
} gathered;

static const char *keep_objection(const char *text)
{
	static char *known[OBJECTIONS_MAX];

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (!known[i])
			known[i] = strdup(text);
		if (known[i] && !strcmp(known[i], text))
			return known[i];
	}
	return "acud could not read the counters";
}

static bool gather(const ProtobufCBinaryData *data)
{
	uint8_t *grown = realloc(gathered.bytes, gathered.size + data->len);

	if (!grown)
		return false;
	memcpy(grown + gathered.size, data->data, data->len);
	gathered.bytes = grown;
	gathered.size += data->len;
	return true;
}

static bool take_step(Acu__SamplingAction action)
{
	Acu__SamplingStep step = ACU__SAMPLING_STEP__INIT;

	step.action = action;
	step.pass = hold->next_pass;

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(SAMPLING, sampling, &step));
	bool is_taken = reply && reply->kind_case == ACU__WORKER_REPLY__KIND_SAMPLES &&
			(!reply->samples->data.len || gather(&reply->samples->data));
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_REFUSAL && !hold->objection)
		hold->objection = keep_objection(reply->refusal);
	message_free(reply);
	return is_taken;
}

static bool rewind_to(unsigned pass)
{
	free(gathered.bytes);
	gathered.bytes = NULL;
	gathered.size = 0;
	hold->next_pass = pass;
	return true;
}

static const char *start_up(struct hold *new_hold)
{
	hold = new_hold;
	return NULL;
}

static void shut_down(bool is_entered)
{
	(void)is_entered;
	rewind_to(0);
	take_step(ACU__SAMPLING_ACTION__FREE_COUNTERS);
}

static bool start_pass(void)
{
	return take_step(ACU__SAMPLING_ACTION__BEGIN_PASS);
}

static bool stop_pass(bool is_first, unsigned launch_count)
{
	(void)is_first, (void)launch_count;
	return !api.cuCtxSynchronize() && take_step(ACU__SAMPLING_ACTION__END_PASS);
}

static bool begin_span(unsigned index)
{
	(void)index;
	return !api.cuCtxSynchronize() && take_step(ACU__SAMPLING_ACTION__BEGIN_LAUNCH);
}

static bool end_span(void)
{
	return !api.cuCtxSynchronize() && take_step(ACU__SAMPLING_ACTION__END_LAUNCH);
}

static bool drop_span(void)
{
	return take_step(ACU__SAMPLING_ACTION__DROP_LAUNCH);
}

/* No launch can go unseen here, as we bound each one ourselves. */
static const uint8_t *read_gathered(unsigned launch_count, size_t *size)
{
	(void)launch_count;
	*size = gathered.size;
	return gathered.bytes;
}

const struct route device_route = {
	.start_up = start_up,
	.shut_down = shut_down,
	.rewind_to = rewind_to,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.begin_span = begin_span,
	.end_span = end_span,
	.drop_span = drop_span,
	.read = read_gathered,
};
