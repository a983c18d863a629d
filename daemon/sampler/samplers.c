#include "daemon/sampler/samplers.h"

struct samplers *samplers_create(struct event_base *loop, struct watch *watch)
{
	(void)loop, (void)watch;
	return NULL;
}

void samplers_destroy(struct samplers *samplers)
{
	(void)samplers;
}

int samplers_on_request(struct samplers *samplers, const struct caller *caller,
			const Acu__SamplingRequest *request)
{
	(void)samplers, (void)caller, (void)request;
	return 0;
}

void samplers_on_lease(struct samplers *samplers, const struct caller *caller, uint64_t ticket,
		       const char *uuid, bool is_held)
{
	(void)samplers, (void)caller, (void)ticket, (void)uuid, (void)is_held;
}
