/* A second profiler in the program, linked to CUPTI as PyTorch's is. */
#include <cupti.h>

CUptiResult start_profiler(void);

CUptiResult start_profiler(void)
{
	CUpti_SubscriberHandle subscriber;

	return cuptiSubscribe(&subscriber, NULL, NULL);
}
