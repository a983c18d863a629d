/* Runs a program's arguments as commands of the form name:argument:argument. */
#pragma once

#include <stddef.h>

#define SCRIPT_MAX_ARGUMENTS 4

struct command {
	const char *name;
	/* Arguments that were not given are empty. */
	void (*run)(char **arguments);
};

/* `commands` ends with a blank one. Those that need no device, such as exit and wait, are built in.
 */
void script_run(char **words, const struct command *commands);

/* push, pop, start and end, for NVTX ranges. */
extern const struct command range_commands[];

_Noreturn void script_fail(const char *what, long status);

size_t script_number(const char *text, size_t fallback);

/* Small pages that nothing has touched. */
void *script_fresh_pages(size_t bytes);

/* Prints "NAME = VALUE", or the lowest and the highest if the values differ. */
void script_print_values(const char *name, const unsigned *values, size_t count);

/* A command: from now on, a handler of SIGALRM calls exit(). */
void script_exit_on_alarm(char **arguments);
