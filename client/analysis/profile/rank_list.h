/* Lists of ranks, as arrays of uint32_t. A rank is there once for each report that holds it. */
#pragma once

#include <glib.h>
#include <stdint.h>

GArray *rank_list_create(void);
void rank_list_sort(GArray *list);

/* The rest take sorted lists. */
GArray *rank_list_subtract(const GArray *all, const GArray *some);

/* These give "0,2,5-7" or "", for g_free(). The gaps are the ranks below `size` that it lacks. */
char *rank_list_format(const GArray *list);
char *rank_list_format_repeated(const GArray *list);
char *rank_list_format_gaps(const GArray *list, uint32_t size);
