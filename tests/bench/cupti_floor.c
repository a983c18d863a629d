/* What a launch costs under a CUPTI subscriber that does nothing. FLOOR_CALLBACKS has it called. */
#include <cupti.h>
#include <stdlib.h>

int InitializeInjection(void);

static void CUPTIAPI ignore(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			    const void *data)
{
	(void)unused, (void)domain, (void)id, (void)data;
}

int InitializeInjection(void)
{
	CUpti_SubscriberHandle subscriber;

	if (cuptiSubscribe(&subscriber, ignore, NULL))
		abort();
	if (getenv("FLOOR_CALLBACKS") &&
	    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
				CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel))
		abort();
	return 1;
}
