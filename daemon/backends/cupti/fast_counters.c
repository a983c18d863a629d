#include "daemon/backends/cupti/fast_counters.h"

#include <math.h>

#include "proto/support/macros.h"

/* clang-format off */
/* Slow counters that are shares of the elapsed time hold only if that is alike too. */
#define DURATION_PART { "gpu__time_duration.sum", .share = 0.15, .amount = 2000 }
/* L2's traffic shows the pattern of accesses. It varies with what L1 catches and clusters share. */
#define SECTORS_PART(name) { name, .share = 0.25, .amount = 8192 }
#define INSTRUCTIONS_PART { "sm__inst_executed_realtime.sum", .share = 0.01 }
#define PIPE_PART(name) { name, .share = 0.01, .amount = 32, .per_instruction = 0.01 }
/* Stores hit L1 where a kernel writes what it has read, which neither count above shows. */
#define STORE_HITS_PART { "l1tex__t_sectors_pipe_lsu_mem_global_op_st_lookup_hit.sum", \
	.share = 0.05, .amount = 256, .per_instruction = 0.002 }
/* clang-format on */
#define FMA_PART PIPE_PART("sm__inst_executed_pipe_fma_realtime.sum")
#define TENSOR_PART PIPE_PART("sm__pipe_tensor_cycles_active_realtime.sum")

enum {
	DURATION,
	L2_HITS,
	L2_MISSES,
	INSTRUCTIONS,
	FMA_INSTRUCTIONS,
	TENSOR_CYCLES,
	L1_STORE_HITS
};

static const struct part {
	struct fingerprint_part counter;
	/* It streams only as the copy in a sampling group. */
	bool is_of_group;
	bool is_optional;
} parts[] = {
	[DURATION] = { .counter = DURATION_PART },
	/* Only their sum counts. Any other count of L2's would cost a pass of its own. */
	[L2_HITS] = { .counter = SECTORS_PART("lts__t_sectors_lookup_hit.sum") },
	[L2_MISSES] = { .counter.name = "lts__t_sectors_lookup_miss.sum" },
	[INSTRUCTIONS] = { INSTRUCTIONS_PART, .is_of_group = true },
	[FMA_INSTRUCTIONS] = { FMA_PART, true, true },
	[TENSOR_CYCLES] = { TENSOR_PART, true, true },
	[L1_STORE_HITS] = { STORE_HITS_PART, .is_optional = true },
};

const struct fingerprint_part sampled_fingerprint[] = {
	DURATION_PART, INSTRUCTIONS_PART, SECTORS_PART("lts__t_sectors.sum"),
	TENSOR_PART,   FMA_PART,          { 0 },
};

G_STATIC_ASSERT(COUNT_OF(sampled_fingerprint) <= FINGERPRINT_PARTS_MAX);
G_STATIC_ASSERT(COUNT_OF(parts) <= FINGERPRINT_PARTS_MAX);

/* All of L2's are fast, but only those that tell what it held are worth their passes. */
bool fast_counters_include(const char *name)
{
	static const char *const starts[] = { "dram__",       "lts__t_sectors", "lts__t_sector_",
					      "gpc__cycles_", "gpu__time_",     "gpu__dram_" };

	/* L2 counts one kind of sector in a pass, and this one is only a part of its throughput. */
	if (g_str_has_prefix(name, "lts__t_sectors.avg.pct_"))
		return false;
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (g_str_has_prefix(name, starts[i]))
			return true;
	return strstr(name, "Triage") != NULL;
}

/* For g_free(). NULL if the chip lacks it. */
static char *find_part(const struct cupti_host *host, const struct part *part)
{
	/* A chip without the group may need a slow pass for it, which is still one instead of all.
	 */
	static const char *const groups[] = { "TPC.TriageCompute.", "" };

	for (size_t i = 0; i < (part->is_of_group ? COUNT_OF(groups) : 1); i++) {
		g_autofree char *name =
			g_strconcat(part->is_of_group ? groups[i] : "", part->counter.name, NULL);

		if (cupti_host_lists(host, name))
			return g_steal_pointer(&name);
	}
	return NULL;
}

bool fast_counters_choose(struct fast_counters *fast, const struct cupti_host *host,
			  const char *const *names, size_t count)
{
	*fast = (struct fast_counters){ .names = g_ptr_array_new_with_free_func(g_free) };
	for (char *name; fast->part_count < COUNT_OF(parts) &&
			 (name = find_part(host, &parts[fast->part_count]));
	     fast->part_count++)
		g_ptr_array_add(fast->names, name);
	for (size_t i = 0; i < count; i++)
		if (fast_counters_include(names[i]))
			g_ptr_array_add(fast->names, g_strdup(names[i]));
	return (fast->part_count == COUNT_OF(parts) || parts[fast->part_count].is_optional) &&
	       fast->names->len < fast->part_count + count;
}

bool fast_counters_evaluate(const struct fast_counters *fast, const struct cupti_host *host,
			    const struct counter_data *data, size_t launch,
			    const char *const *names, size_t count, double *values,
			    struct fingerprint *fingerprint)
{
	g_autofree double *read = g_new(double, fast->names->len);
	const double *next = read;

	if (!cupti_host_evaluate(host, data, launch, (const char *const *)fast->names->pdata,
				 fast->names->len, read))
		return false;
	*fingerprint = (struct fingerprint){ 0 };
	read[L2_HITS] += read[L2_MISSES];
	read[L2_MISSES] = 0;
	for (size_t i = 0; i < fast->part_count; i++, next++) {
		fingerprint->parts[i] = *next;
		fingerprint->tolerances[i] =
			fingerprint_tolerance(&parts[i].counter, *next, read[INSTRUCTIONS]);
	}
	for (size_t i = 0; i < count; i++)
		values[i] = fast_counters_include(names[i]) ? *next++ : NAN;
	return true;
}

void fast_counters_finish(struct fast_counters *fast)
{
	g_clear_pointer(&fast->names, g_ptr_array_unref);
}
