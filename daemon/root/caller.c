#include "daemon/root/caller.h"

#include <inttypes.h>

#include "daemon/root/log.h"

void caller_send(const struct caller *caller, const ProtobufCMessage *message)
{
	if (caller->worker)
		channel_send(caller->worker, message);
}

void caller_log(const struct caller *caller, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	log_line(LOG_INFO, "uid %u, session %" PRIu64 ": %s", caller->uid, caller->id, text);
}
