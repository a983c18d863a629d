#include "daemon/monitor/caller.h"

void caller_send(const struct caller *caller, Acu__MonitorMessage message)
{
	channel_send(caller->worker, &message.base);
}

void caller_log(const struct caller *caller, const char *format, ...)
{
	(void)caller, (void)format;
}
