#include "proto/manual/option.h"

#include <glib.h>
#include <stdio.h>

#define HELP_COLUMN 34
#define LINE_WIDTH 100

const char *option_argument(const struct option_entry *entry)
{
	if (entry->argument)
		return entry->argument;
	return entry->kind == OPTION_BOOLEAN ? "yes|no" : entry->kind == OPTION_NUMBER ? "N" : "";
}

static void print_option(const struct option_entry *entry)
{
	g_auto(GStrv) words = g_strsplit(entry->help, " ", -1);
	int column = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");

	column += printf("--%s %s", entry->name, option_argument(entry));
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

void option_print_help(const struct option_entry *table, size_t count)
{
	for (const struct option_entry *entry = table; entry < table + count; entry++) {
		if (entry->kind == OPTION_HEADING)
			printf("\n%s:\n", entry->help);
		else if (entry->help)
			print_option(entry);
	}
}
