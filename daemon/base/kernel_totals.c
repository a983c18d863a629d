#include "daemon/base/kernel_totals.h"

#include "proto/message.h"

static guint hash(const void *key)
{
	const Acu__KernelTotal *total = key;

	return g_str_hash(total->name) + total->card +
	       (total->job ? g_str_hash(total->job->slurm_job) + g_str_hash(total->job->pod) : 0);
}

static gboolean is_same(const void *first, const void *second)
{
	const Acu__KernelTotal *one = first, *other = second;

	return one->card == other->card && g_str_equal(one->name, other->name) &&
	       (one->job && other->job ? message_equal(&one->job->base, &other->job->base)
				       : one->job == other->job);
}

GHashTable *kernel_total_set_create(void)
{
	return g_hash_table_new(hash, is_same);
}

void kernel_total_free(void *total)
{
	g_free(((Acu__KernelTotal *)total)->name);
	message_free(((Acu__KernelTotal *)total)->job);
	g_free(total);
}
