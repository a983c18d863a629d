#include "daemon/worker/conditions.h"

struct conditions *conditions_create(struct session *session)
{
	return (struct conditions *)session;
}

void conditions_destroy(struct conditions *conditions)
{
	(void)conditions;
}

void conditions_on_process(struct conditions *conditions, pid_t pid)
{
	(void)conditions, (void)pid;
}

void conditions_prepare(struct conditions *conditions, const struct device *device, size_t token,
			conditions_ready_fn then)
{
	(void)device;
	then((struct session *)conditions, token);
}

void conditions_conclude(struct conditions *conditions, conditions_ready_fn then)
{
	then((struct session *)conditions, 0);
}

int conditions_on_reset(struct conditions *conditions, const Acu__ClockReset *reset)
{
	(void)conditions, (void)reset;
	return 0;
}

int conditions_on_clocks(struct conditions *conditions, const Acu__ClockAnswer *answer)
{
	(void)conditions, (void)answer;
	return 0;
}

int conditions_on_watch(struct conditions *conditions, const Acu__WatchEvent *event)
{
	(void)conditions, (void)event;
	return 0;
}
