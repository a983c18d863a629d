#include "agent/cuda/replay/tuning.h"

#include <string.h>

#define XLA_NAMESPACE "_ZN15stream_executor3gpu"
/* A candidate may take several kernels, as a convolution that changes layouts does. */
#define TRIAL_LAUNCHES_MAX 8

enum role {
	ROLE_NONE,
	ROLE_CHECK,
	ROLE_HOLD,
};

static enum role role_of(const struct measurement *measurement, const struct function *function)
{
	static const char *const checks[] = { "RepeatBufferKernel", "RedzoneAllocatorKernel",
					      "xla_fp_comparison", "xla_int_comparison" };

	if (!measurement->program->settings->only_times_tuning ||
	    strncmp(function->symbol, XLA_NAMESPACE, strlen(XLA_NAMESPACE)) != 0)
		return ROLE_NONE;
	for (size_t i = 0; i < COUNT_OF(checks); i++)
		if (strstr(function->symbol, checks[i]))
			return ROLE_CHECK;
	return strstr(function->symbol, "DelayKernel") ? ROLE_HOLD : ROLE_NONE;
}

static bool is_on_this_thread(const struct tuning *tuning)
{
	return pthread_equal(tuning->thread, pthread_self());
}

void tuning_follow_launch(struct tuning *tuning, const struct measurement *measurement,
			  const struct function *function)
{
	enum role role = role_of(measurement, function);

	if (role == ROLE_CHECK)
		*tuning = (struct tuning){ pthread_self(),
					   .next_measurement = measurement->serial + 1 };
	else if (role == ROLE_HOLD)
		tuning->has_held_stream |= is_on_this_thread(tuning);
	else if (tuning->next_measurement &&
		 (++tuning->launch_count > TRIAL_LAUNCHES_MAX || !is_on_this_thread(tuning)))
		tuning->next_measurement = 0;
}

bool tuning_includes(const struct tuning *tuning, const struct measurement *measurement,
		     const struct step *step)
{
	return (step->kernel && role_of(measurement, step->kernel->function)) ||
	       (tuning->has_held_stream && measurement->has_blocked_kernel &&
		is_on_this_thread(tuning));
}

bool tuning_has_made_trial(const struct tuning *tuning, const struct measurement *measurement)
{
	return measurement_will_replay(measurement) &&
	       measurement->serial == tuning->next_measurement && is_on_this_thread(tuning);
}
