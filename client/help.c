#include "client/help.h"

#include <glib.h>
#include <stdio.h>

#include "client/option_table.h"

#define HELP_COLUMN 34
#define LINE_WIDTH 100

static const char *argument_of(const struct option_entry *entry)
{
	if (entry->argument)
		return entry->argument;
	return entry->kind == OPTION_BOOLEAN ? "yes|no" : entry->kind == OPTION_NUMBER ? "N" : "";
}

static void print_option(const struct option_entry *entry)
{
	g_auto(GStrv) words = g_strsplit(entry->help, " ", -1);
	int column = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");

	column += printf("--%s %s", entry->name, argument_of(entry));
	for (char **word = words; *word; word++) {
		if (word == words ? column >= HELP_COLUMN
				  : column + 1 + strlen(*word) > LINE_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%s", MAX(HELP_COLUMN - column, 0) + 1, "", *word);
	}
	putchar('\n');
}

void help_print(void)
{
	puts("Usage: acu [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
	     "       acu --import REPORT... [OPTION]...\n"
	     "       acu --diff A B [OPTION]...\n"
	     "\n"
	     "Profiles the kernels of a program and of every process that it starts.");
	for (const struct option_entry *entry = option_table; entry < option_table + option_count;
	     entry++) {
		if (entry->kind == OPTION_HEADING)
			printf("\n%s:\n", entry->help);
		else
			print_option(entry);
	}
}
