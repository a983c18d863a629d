#include "proto/support/failure.h"

#include <errno.h>
#include <stdio.h>

void failure_set(GError **error, const char *format, ...)
{
	va_list arguments;

	if (!error || *error)
		return;
	va_start(arguments, format);
	*error = g_error_new_valist(g_quark_from_static_string("acu"), 0, format, arguments);
	va_end(arguments);
}

bool failure_check_stdout(GError **error)
{
	return !(fflush(stdout) || ferror(stdout)) ||
	       fail(error, "Cannot write the output: %s.", g_strerror(errno));
}
