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

static atomic_bool has_begun, has_ended;
static void (*_Atomic end_functions[END_FUNCTIONS_MAX])(void);
static atomic_uint end_function_count;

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
	static _Atomic pid_t answered_for;
	static atomic_bool answer;
	pid_t pid = getpid();

	if (answered_for != pid) {
		answer = was_forked_without_exec();
		answered_for = pid;
	}
	return answer;
}

void exit_begin(void)
{
	has_begun = true;
}

bool exit_has_begun(void)
{
	return has_begun;
}

void exit_at_end(void (*function)(void))
{
	unsigned place = end_function_count++;

	if (place < END_FUNCTIONS_MAX)
		end_functions[place] = function;
}

__attribute__((destructor)) static void end(void)
{
	has_begun = has_ended = true;
	for (size_t i = END_FUNCTIONS_MAX; i--;)
		if (end_functions[i])
			end_functions[i]();
}

bool exit_has_ended(void)
{
	return has_ended;
}
