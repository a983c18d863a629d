#include "daemon/base/kernel_totals.h"

static guint hash(const void *key)
{
	const Acu__KernelTotal *total = key;

	return g_str_hash(total->name) + total->card;
}

static gboolean is_same(const void *first, const void *second)
{
	const Acu__KernelTotal *one = first, *other = second;

	return one->card == other->card && g_str_equal(one->name, other->name);
}

GHashTable *kernel_total_set_create(void)
{
	return g_hash_table_new(hash, is_same);
}

void kernel_total_free(void *total)
{
	g_free(((Acu__KernelTotal *)total)->name);
	g_free(total);
}
