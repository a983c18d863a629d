/* A rule's sentences, in which "{EXPRESSION}" stands for a number and "{{" for a brace. */
#pragma once

#include <glib.h>

/* Returns NaN, with or without an error, to give up. */
typedef double template_reader(void *context, const char *expression, GError **error);

/* For g_free(). NULL if a brace is not closed or `read` gives up. */
char *template_fill(const char *text, template_reader *read, void *context, GError **error);

/* With as few digits as a sentence needs. */
void template_append_number(GString *text, double value);
