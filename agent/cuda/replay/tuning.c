#include "agent/cuda/replay/tuning.h"

#include <string.h>

#include "proto/support/macros.h"

#define XLA_NAMESPACE "_ZN15stream_executor3gpu"
/* The first candidate may take many kernels, as a convolution by FFT does. */
#define EARLY_LAUNCHES_MAX 64
/* The innermost frames are ours, and may differ by the way in which this file was compiled. */
#define OWN_FRAMES 3

static enum tuner_kernel kind_of(const struct function *function)
{
	static const struct {
		const char *name;
		enum tuner_kernel kind;
	} kernels[] = {
		{ "RepeatBufferKernel", TUNER_FILL }, { "RedzoneAllocatorKernel", TUNER_CHECK },
		{ "xla_fp_comparison", TUNER_CHECK }, { "xla_int_comparison", TUNER_CHECK },
		{ "DelayKernel", TUNER_HOLD },
	};

	if (strncmp(function->symbol, XLA_NAMESPACE, strlen(XLA_NAMESPACE)) != 0)
		return TUNER_NONE;
	for (size_t i = 0; i < COUNT_OF(kernels); i++)
		if (strstr(function->symbol, kernels[i].name))
			return kernels[i].kind;
	return TUNER_NONE;
}

static bool is_under_way_here(const struct tuning *tuning)
{
	return tuning->stage && pthread_equal(tuning->thread, pthread_self());
}

/* Stacks that cannot be unwound end alike, and would make a candidate of every launch. */
static void advance(struct tuning *tuning, enum tuner_kernel kind)
{
	size_t shared = native_frames_shared(&tuning->frames, &tuning->present);
	bool do_differ = shared + OWN_FRAMES < tuning->present.addresses.count;

	tuning->stage = shared && do_differ ? kind : TUNER_NONE;
	tuning->frames.addresses.count = shared;
}

static void begin(struct tuning *tuning, enum tuner_kernel kind)
{
	struct native_frames spare = tuning->frames;

	*tuning = (struct tuning){ kind, pthread_self(), tuning->present, .present = spare };
}

static bool is_in_tuner(const struct tuning *tuning)
{
	size_t count = tuning->frames.addresses.count;

	return count < tuning->present.addresses.count &&
	       native_frames_shared(&tuning->frames, &tuning->present) == count;
}

bool tuning_follow_launch(struct tuning *tuning, const struct function *function)
{
	enum tuner_kernel kind = kind_of(function);
	bool is_under_way = is_under_way_here(tuning);

	if (!kind && !is_under_way)
		return false;
	if (!kind && tuning->stage == TUNER_FILL)
		return tuning->early_launches++ < EARLY_LAUNCHES_MAX;
	native_frames_read(&tuning->present);
	if (is_under_way && kind > tuning->stage)
		advance(tuning, kind);
	else if (!is_under_way || kind == TUNER_FILL || !is_in_tuner(tuning))
		begin(tuning, kind);
	return kind || tuning->stage;
}

void tuning_finish(struct tuning *tuning)
{
	free(tuning->frames.addresses.items);
	free(tuning->present.addresses.items);
}
