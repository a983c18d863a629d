#include "agent/cuda/replay/tuning.h"

#include <string.h>

#define XLA_NAMESPACE "_ZN15stream_executor3gpu"
/* A candidate may take several kernels, as a convolution that changes layouts does. */
#define TRIAL_LAUNCHES_MAX 8

bool tuning_is_check(const struct measurement *measurement, const struct function *function)
{
	static const char *const names[] = { "RepeatBufferKernel", "RedzoneAllocatorKernel",
					     "xla_fp_comparison", "xla_int_comparison" };

	if (!measurement->program->settings->only_times_tuning ||
	    strncmp(function->symbol, XLA_NAMESPACE, strlen(XLA_NAMESPACE)) != 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strstr(function->symbol, names[i]))
			return true;
	return false;
}

void tuning_follow_launch(struct tuning *tuning, const struct measurement *measurement,
			  const struct function *function)
{
	if (tuning_is_check(measurement, function))
		*tuning = (struct tuning){ pthread_self(),
					   .next_measurement = measurement->serial + 1 };
	else if (tuning->next_measurement && (++tuning->launch_count > TRIAL_LAUNCHES_MAX ||
					      !pthread_equal(tuning->thread, pthread_self())))
		tuning->next_measurement = 0;
}

bool tuning_has_made_trial(const struct tuning *tuning, const struct measurement *measurement)
{
	return measurement_will_replay(measurement) &&
	       measurement->serial == tuning->next_measurement &&
	       pthread_equal(tuning->thread, pthread_self());
}
