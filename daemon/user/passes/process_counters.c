#include "daemon/user/passes/process_counters.h"

bool process_counters_start(struct process_counters *process_counters, const struct device *device,
			    pid_t pid, pid_t waiting_thread)
{
	if (!device->plan.passes || !device->counters->operations->attach)
		return false;
	if (process_counters->device != device) {
		process_counters_finish(process_counters);
		process_counters->device = device;
		process_counters->attachment =
			device->counters->operations->attach(device->counters, pid);
	}
	device->counters->operations->begin_launch(process_counters->attachment, waiting_thread);
	return true;
}

bool process_counters_record(struct process_counters *process_counters, struct intake *intake,
			     struct finished_launch launch)
{
	if (process_counters->device != launch.device)
		return false;

	double *values = g_new(double, evaluator_counters(launch.device->evaluator)->len);
	launch.device->counters->operations->end_launch(process_counters->attachment, values);
	launch.measurement.counters = values;
	intake_add(intake, launch, NULL);
	g_free(values);
	return true;
}

void process_counters_finish(struct process_counters *process_counters)
{
	if (process_counters->device)
		process_counters->device->counters->operations->detach(
			process_counters->attachment);
	process_counters->device = NULL;
}
