/* Preloaded, it kills the process after the request of ptrace that DOUBLE_DIE_AFTER names. */
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *name_of(enum __ptrace_request request)
{
	switch (request) {
	case PTRACE_SEIZE:
		return "SEIZE";
	case PTRACE_INTERRUPT:
		return "INTERRUPT";
	case PTRACE_GETREGS:
		return "GETREGS";
	case PTRACE_SETREGS:
		return "SETREGS";
	default:
		return "";
	}
}

long ptrace(enum __ptrace_request request, ...)
{
	const char *last = getenv("DOUBLE_DIE_AFTER");
	va_list arguments;

	va_start(arguments, request);
	pid_t thread = va_arg(arguments, pid_t);
	void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
	va_end(arguments);

	long result = syscall(SYS_ptrace, request, thread, address, data);
	if (last && !strcmp(last, name_of(request)))
		raise(SIGKILL);
	return result;
}
