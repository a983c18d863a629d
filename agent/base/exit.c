#include "agent/base/exit.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux's PF_FORKNOEXEC, and how many fields of the stat file lie between the name and it. */
#define FLAG_FORKED_WITHOUT_EXEC 0x40
#define FIELDS_BEFORE_FLAGS 6

/* More than the agent has callers. */
#define END_FUNCTIONS_MAX 8

static struct {
	atomic_bool has_begun;
	atomic_bool has_ended;
	void (*_Atomic end_functions[END_FUNCTIONS_MAX])(void);
	/* The pid for which `may_be_abrupt` is known. */
	_Atomic pid_t known_for;
	atomic_bool may_be_abrupt;
} process;

static bool was_forked_without_exec(void)
{
	char text[256] = "";
	int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	/* The name may hold spaces and brackets. */
	const char *field = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	return field && strtoul(field, NULL, 10) & FLAG_FORKED_WITHOUT_EXEC;
}

bool exit_may_be_abrupt(void)
{
	pid_t pid = getpid();

	if (process.known_for != pid) {
		process.may_be_abrupt = was_forked_without_exec();
		process.known_for = pid;
	}
	return process.may_be_abrupt;
}

void exit_begin(void)
{
	process.has_begun = true;
}

bool exit_has_begun(void)
{
	return process.has_begun;
}

void exit_at_end(void (*function)(void))
{
	for (size_t i = 0; i < END_FUNCTIONS_MAX; i++) {
		void (*found)(void) = NULL;

		if (atomic_compare_exchange_strong(&process.end_functions[i], &found, function) ||
		    found == function)
			return;
	}
}

__attribute__((destructor)) static void end(void)
{
	process.has_begun = process.has_ended = true;
	for (size_t i = END_FUNCTIONS_MAX; i--;)
		if (process.end_functions[i])
			process.end_functions[i]();
}

bool exit_has_ended(void)
{
	return process.has_ended;
}
