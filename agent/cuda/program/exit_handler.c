#include "agent/cuda/program/exit_handler.h"

#include <stdlib.h>

static void (*installed)(void);

void exit_handler_install(void (*handler)(void))
{
	installed = handler;
	exit_handler_renew();
}

void exit_handler_renew(void)
{
	if (installed)
		atexit(installed);
}
