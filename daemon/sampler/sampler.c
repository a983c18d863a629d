#include "daemon/sampler/sampler.h"

int sampler_run(const char *uuid)
{
	(void)uuid;
	return 0;
}
