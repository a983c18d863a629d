#include "agent/cuda/source/source.h"

#include "agent/cuda/source/instruction_counter.h"
#include "proto/replay_mode.h"

static bool samples_warps(const struct source *source)
{
	return source->pass == ACU__SOURCE_PASS__SAMPLE_WARPS;
}

bool source_enable_sampler(struct source *source, const struct context *context, bool of_kernels)
{
	if (source->sampler.context != context->handle)
		source_disable_sampler(source);
	return warp_sampler_enable(&source->sampler, context->handle,
				   warp_intervals_current(&source->intervals, context->device),
				   of_kernels);
}

void source_disable_sampler(struct source *source)
{
	bool is_entered = source->sampler.is_enabled && context_enter(source->sampler.context);

	warp_sampler_disable(&source->sampler);
	if (is_entered)
		context_leave();
}

void source_begin_pass(struct source *source, struct context *context, Acu__SourcePass pass,
		       bool of_kernels)
{
	source->context = context;
	source->pass = pass;
	source->place = 0;
	if (samples_warps(source))
		source->why_off = source_enable_sampler(source, context, of_kernels) &&
						  warp_sampler_load_stalls(&source->sampler)
					  ? NO_REASON
					  : REASON_WARPS_REFUSED;
	else if (of_kernels || replay_mode_measures_ranges(context->program->settings->replay_mode))
		source->why_off = instruction_counter_enable(context);
	else
		source->why_off = REASON_NO_COUNTS_OF_GRAPHS;
	program_renew_exit_handler(context->program);
}

void source_end_pass(struct source *source)
{
	if (samples_warps(source))
		warp_sampler_disable(&source->sampler);
	else if (source->pass && !source->why_off)
		instruction_counter_disable(source->context);
	source->pass = ACU__SOURCE_PASS__NO_SOURCE_PASS;
}

static bool includes_launch(const struct source *source)
{
	return !samples_warps(source) || warp_intervals_include(&source->intervals, source->place);
}

bool source_begin_launch(struct source *source)
{
	if (api.cuCtxSynchronize())
		return false;
	source->why_not_begun = source->why_off;
	if (source->why_off || !includes_launch(source))
		return true;
	/* The counts so far are of our own kernels. */
	source->why_not_begun = samples_warps(source)
					? warp_sampler_start(&source->sampler)
					: instruction_counter_read(source->context, NULL);
	return true;
}

static enum reason read_launch(struct source *source, Acu__SourceValues *message)
{
	if (source->why_not_begun)
		return source->why_not_begun;
	if (samples_warps(source))
		return warp_sampler_stop(&source->sampler, &source->values, message);

	enum reason why = instruction_counter_read(source->context, &source->values);
	message->has_accesses = instruction_counter_has_accesses(source->context->device);
	return why || source->values.amounts.count ? why : REASON_COUNTS_EMPTY;
}

bool source_end_launch(struct source *source, bool was_launched)
{
	Acu__SourceValues message = ACU__SOURCE_VALUES__INIT;
	bool has_finished = !api.cuCtxSynchronize();

	if (includes_launch(source)) {
		enum reason why = read_launch(source, &message);

		message.pass = source->pass;
		/* A place beyond every window, for a message that may still name the stall reasons.
		 */
		message.place = was_launched && has_finished ? source->place : UINT32_MAX;
		values_send(&source->values, message, why);
	}
	source->place += was_launched;
	return has_finished;
}

void source_finish(struct source *source)
{
	values_finish(&source->values);
	warp_sampler_finish(&source->sampler);
}
