#include "proto/support/failure.h"

void failure_set(GError **error, const char *format, ...)
{
	va_list arguments;

	if (!error || *error)
		return;
	va_start(arguments, format);
	*error = g_error_new_valist(g_quark_from_static_string("acu"), 0, format, arguments);
	va_end(arguments);
}
