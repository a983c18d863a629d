#include "agent/session/device_report.h"

#include "agent/link/link.h"

void device_report_init(struct device_report *report, const char *runtime, unsigned ordinal)
{
	acu__device_report__init(&report->message);
	report->message.runtime = (char *)runtime;
	report->message.ordinal = ordinal;
	report->message.attributes = report->pointers;
}

void device_report_add(struct device_report *report, const char *name, double value)
{
	size_t index = report->message.n_attributes;

	if (index == DEVICE_MAX_ATTRIBUTES)
		return;
	acu__attribute__init(&report->attributes[index]);
	report->attributes[index].name = (char *)name;
	report->attributes[index].value = value;
	report->pointers[report->message.n_attributes++] = &report->attributes[index];
}

Acu__DevicePlan *device_report_send(struct device_report *report)
{
	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(DEVICE, device, &report->message));
	Acu__DevicePlan *plan = NULL;

	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_PLAN)
		plan = message_copy(&reply->plan->base);
	message_free(reply);
	return plan;
}
