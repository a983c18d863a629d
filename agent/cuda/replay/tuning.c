#include "agent/cuda/replay/tuning.h"

#include <string.h>

#include "proto/support/macros.h"

#define XLA_NAMESPACE "_ZN15stream_executor3gpu"
/* Room for a convolution by FFT. It also bounds what is lost if other work is mistaken. */
#define CANDIDATE_LAUNCHES_MAX 256
/* The innermost frames are ours, and may differ by the way in which this file was compiled. */
#define OWN_FRAMES 3

enum tuner_kernel {
	TUNER_NONE,
	TUNER_FILL,
	TUNER_OTHER,
};

static enum tuner_kernel kind_of(const struct function *function)
{
	static const char *const others[] = { "RedzoneAllocatorKernel", "xla_fp_comparison",
					      "xla_int_comparison", "DelayKernel" };

	if (strncmp(function->symbol, XLA_NAMESPACE, strlen(XLA_NAMESPACE)) != 0)
		return TUNER_NONE;
	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (strstr(function->symbol, others[i]))
			return TUNER_OTHER;
	return strstr(function->symbol, "RepeatBufferKernel") ? TUNER_FILL : TUNER_NONE;
}

static void begin(struct tuning *tuning, enum tuner_kernel kind)
{
	struct native_frames spare = tuning->frames;

	*tuning = (struct tuning){ .is_under_way = kind != TUNER_NONE,
				   .thread = pthread_self(),
				   .frames = tuning->present,
				   .has_only_filled = kind == TUNER_FILL,
				   .present = spare };
}

/* Stacks that cannot be unwound end alike, and would make a candidate of every launch. */
static void narrow(struct tuning *tuning)
{
	size_t shared = native_frames_shared(&tuning->frames, &tuning->present);

	tuning->has_only_filled = false;
	if (shared + OWN_FRAMES >= tuning->present.addresses.count)
		return;
	tuning->frames.addresses.count = shared;
	tuning->is_under_way = shared > 0;
}

static bool is_in_tuner(const struct tuning *tuning)
{
	size_t count = tuning->frames.addresses.count;

	return tuning->is_under_way && count + OWN_FRAMES < tuning->present.addresses.count &&
	       native_frames_shared(&tuning->frames, &tuning->present) == count;
}

bool tuning_follow_launch(struct tuning *tuning, const struct function *function)
{
	enum tuner_kernel kind = kind_of(function);
	bool is_same_thread = tuning->is_under_way && pthread_equal(tuning->thread, pthread_self());

	if (!kind && !tuning->is_under_way)
		return false;
	tuning->candidate_launches = kind ? 0 : tuning->candidate_launches + 1;
	if (tuning->candidate_launches > CANDIDATE_LAUNCHES_MAX)
		return tuning->is_under_way = false;
	if (!kind && tuning->has_only_filled)
		return is_same_thread;
	native_frames_read(&tuning->present);
	/* The next tuning may run on another thread of the same pool. */
	if (is_in_tuner(tuning))
		tuning->thread = pthread_self();
	else if (kind == TUNER_OTHER && is_same_thread)
		narrow(tuning);
	else
		begin(tuning, kind);
	return kind || tuning->is_under_way;
}

void tuning_finish(struct tuning *tuning)
{
	free(tuning->frames.addresses.items);
	free(tuning->present.addresses.items);
}
