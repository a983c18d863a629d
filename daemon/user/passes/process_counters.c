#include "daemon/user/passes/process_counters.h"

bool sample_start(struct sample *sample, const struct device *device, pid_t pid,
		  pid_t waiting_thread)
{
	if (!device->plan.passes || !device->counters->operations->attach)
		return false;
	if (sample->device != device) {
		sample_finish(sample);
		sample->device = device;
		sample->attachment = device->counters->operations->attach(device->counters, pid);
	}
	device->counters->operations->start_sample(sample->attachment, waiting_thread);
	return true;
}

bool sample_record(struct sample *sample, struct intake *intake, struct finished_launch launch)
{
	if (sample->device != launch.device)
		return false;

	double *values = g_new(double, evaluator_counters(launch.device->evaluator)->len);
	launch.device->counters->operations->end_sample(sample->attachment, values);
	launch.measurement.counters = values;
	intake_add(intake, launch, NULL);
	g_free(values);
	return true;
}

void sample_finish(struct sample *sample)
{
	if (sample->device)
		sample->device->counters->operations->detach(sample->attachment);
	sample->device = NULL;
}
