#include "daemon/clocks/clocks.h"

void clocks_recover(const struct clock_policy *policy)
{
	(void)policy;
}

struct clocks *clocks_create(struct event_base *loop, struct watch *watch,
			     const struct clock_policy *policy)
{
	(void)loop, (void)watch, (void)policy;
	return NULL;
}

void clocks_destroy(struct clocks *clocks)
{
	(void)clocks;
}

int clocks_on_request(struct clocks *clocks, const struct caller *caller,
		      const Acu__ClockRequest *request)
{
	(void)clocks, (void)caller, (void)request;
	return 0;
}

void clocks_remove_session(struct clocks *clocks, const struct caller *caller)
{
	(void)clocks, (void)caller;
}

unsigned clocks_holder_count(const struct clocks *clocks, const char *uuid)
{
	(void)clocks, (void)uuid;
	return 0;
}
