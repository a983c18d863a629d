#include "client/cli/help.h"

#include <stdio.h>

#include "client/cli/option_table.h"

void help_print(void)
{
	puts("Usage: acu [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
	     "       acu --import REPORT... [OPTION]...\n"
	     "       acu --diff A B [OPTION]...\n"
	     "\n"
	     "Profiles the kernels of a program and of every process that it starts.");
	option_print_help(option_table, option_count);
	puts("\nSee man acu for examples, environment variables and exit statuses.");
}
