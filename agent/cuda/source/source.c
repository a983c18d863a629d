/* A source pass as a route. What an instrument cannot give is a launch's missing_reason, no
 * failure. */
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/values.h"

static struct {
	const struct hold *hold;
	/* NULL outside a pass. */
	const struct instrument *instrument;
	const char *why_off;
	const char *why_not_begun;
	uint32_t place;
} pass;

static const char *start_up(struct hold *hold)
{
	pass.hold = hold;
	return NULL;
}

static void shut_down(bool is_entered)
{
	(void)is_entered;
	if (pass.instrument)
		pass.instrument->switch_off();
	pass.instrument = NULL;
}

static bool start_pass(void)
{
	pass.instrument = pass.hold->source_pass == ACU__SOURCE_PASS__SAMPLE_WARPS
				  ? &warp_sampler
				  : &instruction_counter;
	pass.why_off = pass.instrument->switch_on(pass.hold);
	pass.place = 0;
	return true;
}

static bool stop_pass(bool is_first, unsigned launch_count)
{
	bool has_finished = !api.cuCtxSynchronize();
	(void)is_first, (void)launch_count;

	shut_down(true);
	return has_finished;
}

static bool is_included(void)
{
	return !pass.instrument->includes || pass.instrument->includes(pass.place);
}

static bool begin_span(unsigned index)
{
	(void)index;
	if (api.cuCtxSynchronize())
		return false;
	if (is_included())
		pass.why_not_begun = pass.why_off ? pass.why_off : pass.instrument->begin();
	return true;
}

static bool finish_span(bool is_kept)
{
	Acu__SourceValues message = ACU__SOURCE_VALUES__INIT;
	bool has_finished = !api.cuCtxSynchronize();

	if (is_included()) {
		message.pass = pass.hold->source_pass;
		message.missing_reason =
			(char *)(pass.why_not_begun ? pass.why_not_begun
						    : pass.instrument->end(&message));
		/* Beyond every window, but it may still name the stall reasons. */
		message.place = is_kept && has_finished ? pass.place : UINT32_MAX;
		readings_send(message);
	}
	pass.place += is_kept;
	return has_finished;
}

static bool end_span(void)
{
	return finish_span(true);
}

static bool drop_span(void)
{
	return finish_span(false);
}

const struct route source_route = {
	.start_up = start_up,
	.shut_down = shut_down,
	.start_pass = start_pass,
	.stop_pass = stop_pass,
	.begin_span = begin_span,
	.end_span = end_span,
	.drop_span = drop_span,
};
