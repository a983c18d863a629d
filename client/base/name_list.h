/* Lists of names, as the command line gives them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define METRIC_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."

/* Of strings that it owns, for g_ptr_array_unref(). */
GPtrArray *name_list_create(void);

bool name_list_has(const GPtrArray *list, const char *name);

/* Ignores a name that is blank or there already. */
void name_list_add(GPtrArray *list, const char *name);

/* Splits at commas and line ends, but not within a regular expression's brackets. */
GPtrArray *name_list_split(const char *text);

/* Sorts strings by their bytes, which no locale changes. */
void name_list_sort(GPtrArray *list);

/* For g_free(). */
char *name_list_join(const GPtrArray *list, const char *separator);

/* Adds the candidates that match, anywhere or as a `whole`. Returns how many, or -1. */
int name_list_add_matches(GPtrArray *list, const char *expression, bool whole,
			  const GPtrArray *candidates, GError **error);

/* The one that a user most likely meant by `name`, or NULL. */
const char *name_list_nearest(const GPtrArray *list, const char *name);
