#include "client/analysis/profile/rank_list.h"

#include <stdbool.h>

static uint32_t rank_at(const GArray *list, guint index)
{
	return g_array_index(list, uint32_t, index);
}

GArray *rank_list_create(void)
{
	return g_array_new(false, false, sizeof(uint32_t));
}

static int compare(const void *first, const void *second)
{
	const uint32_t *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

void rank_list_sort(GArray *list)
{
	g_array_sort(list, compare);
}

GArray *rank_list_subtract(const GArray *all, const GArray *some)
{
	GArray *rest = rank_list_create();

	for (guint i = 0, next = 0; i < all->len; i++) {
		uint32_t rank = rank_at(all, i);

		if (next < some->len && rank_at(some, next) == rank)
			next++;
		else
			g_array_append_val(rest, rank);
	}
	return rest;
}

static void append_run(GString *text, uint32_t first, uint32_t last)
{
	g_string_append_printf(text, "%s%u", text->len ? "," : "", first);
	if (last > first)
		g_string_append_printf(text, "-%u", last);
}

char *rank_list_format(const GArray *list)
{
	GString *text = g_string_new(NULL);

	for (guint first = 0, end = 1; first < list->len; first = end++) {
		while (end < list->len && rank_at(list, end) - rank_at(list, end - 1) <= 1)
			end++;
		append_run(text, rank_at(list, first), rank_at(list, end - 1));
	}
	return g_string_free(text, false);
}

char *rank_list_format_repeated(const GArray *list)
{
	g_autoptr(GArray) repeated = rank_list_create();

	for (guint i = 1; i < list->len; i++)
		if (rank_at(list, i) == rank_at(list, i - 1))
			g_array_append_val(repeated, g_array_index(list, uint32_t, i));
	return rank_list_format(repeated);
}

char *rank_list_format_gaps(const GArray *list, uint32_t size)
{
	GString *text = g_string_new(NULL);
	uint32_t next = 0;

	for (guint i = 0; i < list->len && rank_at(list, i) < size; i++) {
		if (rank_at(list, i) > next)
			append_run(text, next, rank_at(list, i) - 1);
		next = rank_at(list, i) + 1;
	}
	if (next < size)
		append_run(text, next, size - 1);
	return g_string_free(text, false);
}
