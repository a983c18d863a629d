#include "agent/cuda/intercept/work_calls.h"

#include <string.h>

static struct work_call calls[CALLBACK_ID_LIMIT];

static bool begins_with(const char *name, const char *start)
{
	return !strncmp(name, start, strlen(start));
}

static struct work_call classify(const char *name)
{
	bool is_copy = begins_with(name, "Memcpy");

	return (struct work_call){
		.gives_work = is_copy || begins_with(name, "Memset") ||
			      begins_with(name, "GraphLaunch") ||
			      (begins_with(name, "Launch") && !strstr(name, "HostFunc")),
		.is_kernel = begins_with(name, "LaunchKernel"),
		.waits = strstr(name, "Synchronize") || (is_copy && !strstr(name, "Async")) ||
			 begins_with(name, "EventQuery") || begins_with(name, "StreamQuery"),
	};
}

bool work_calls_subscribe(CUpti_SubscriberHandle subscriber)
{
	const CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API;
	bool has_all = true;

	for (CUpti_CallbackId id = 1; id < CALLBACK_ID_LIMIT; id++) {
		const char *name = NULL;

		if (api.cuptiGetCallbackName(domain, id, &name) || !name)
			continue;
		/* Both "cu" and the PPU's "hg" are two letters. */
		calls[id] = classify(name + strnlen(name, 2));
		if (calls[id].gives_work || calls[id].waits)
			has_all &= !api.cuptiEnableCallback(1, subscriber, domain, id);
	}
	return has_all;
}

struct work_call work_calls_find(CUpti_CallbackId id)
{
	return id < CALLBACK_ID_LIMIT ? calls[id] : (struct work_call){ 0 };
}
