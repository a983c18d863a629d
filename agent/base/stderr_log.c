#include "agent/base/stderr_log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define LINE_MAX_BYTES 1024

/* A reader that has gone must not end the program. */
static void write_without_signal(const char *line, size_t length)
{
	sigset_t broken_pipe, previous, pending;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
	sigpending(&pending);
	if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE &&
	    !sigismember(&pending, SIGPIPE))
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void stderr_log(const char *level, const char *format, ...)
{
	va_list arguments;
	char line[LINE_MAX_BYTES];
	int saved_errno = errno;
	size_t length = snprintf(line, sizeof(line), "==%s== acu in process %d: ", level, getpid());

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	for (; line[length]; length++)
		if ((unsigned char)line[length] < ' ')
			line[length] = '?';
	line[length++] = '\n';
	write_without_signal(line, length);
	errno = saved_errno;
}
