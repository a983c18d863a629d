#include "daemon/user/session/filter_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/message.h"
#include "proto/support/failure.h"

#define FUNCTIONS_MAX 4096
#define FUNCTION_BYTES_MAX (8 << 20)
#define RANGES_MAX 1024

/* Sealed, as shrinking it would kill the target with SIGBUS, and growing it would cost acud. */
static struct session_memory *create_memory(int *fd, size_t used_bytes)
{
	void *memory = MAP_FAILED;

	*fd = memfd_create("acu-counts", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return NULL;
	if (!ftruncate(*fd, (off_t)used_bytes) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL))
		memory = mmap(NULL, sizeof(struct session_memory), PROT_READ | PROT_WRITE,
			      MAP_SHARED, *fd, 0);
	if (memory != MAP_FAILED)
		return memory;
	close(*fd);
	return NULL;
}

bool filter_stats_init(struct filter_stats *filter_stats, const Acu__Filter *rules, GError **error)
{
	char cause[PATTERN_ERROR_BYTES];
	struct rlimit limit;

	filter_stats->functions = g_ptr_array_new();
	filter_stats->ranges = g_ptr_array_new_with_free_func(message_free);

	filter_stats->has_launch_buffers =
		!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= sizeof(struct session_memory);
	filter_stats->memory =
		create_memory(&filter_stats->counts_fd,
			      filter_stats->has_launch_buffers
				      ? sizeof(struct session_memory)
				      : SESSION_MEMORY_PROCESSES * sizeof(struct process_flags) +
						launch_filter_counts_bytes(rules));
	if (!filter_stats->memory)
		return fail(error, "acud cannot share the filters' counts: %s.", g_strerror(errno));
	filter_stats->processes = session_memory_flags(filter_stats->memory, rules);
	return !launch_filter_init(&filter_stats->filter, rules, &filter_stats->memory->counts,
				   cause) ||
	       fail(error, "A regular expression is malformed: %s.", cause);
}

void filter_stats_finish(struct filter_stats *filter_stats)
{
	if (filter_stats->memory) {
		munmap(filter_stats->memory, sizeof(*filter_stats->memory));
		close(filter_stats->counts_fd);
	}
	launch_filter_finish(&filter_stats->filter);
	g_clear_pointer(&filter_stats->functions, g_ptr_array_unref);
	g_clear_pointer(&filter_stats->ranges, g_ptr_array_unref);
}

void filter_stats_restart(struct filter_stats *filter_stats)
{
	memset(filter_stats->filter.counts, 0,
	       launch_filter_counts_bytes(filter_stats->filter.rules));
}

void filter_stats_add_function(struct filter_stats *filter_stats, const Acu__Function *function)
{
	size_t bytes = protobuf_c_message_get_packed_size(&function->base);

	if (filter_stats->functions->len == FUNCTIONS_MAX ||
	    filter_stats->function_bytes + bytes > FUNCTION_BYTES_MAX ||
	    g_ptr_array_find(filter_stats->functions, function, NULL))
		return;
	filter_stats->function_bytes += bytes;
	g_ptr_array_add(filter_stats->functions, (void *)function);
}

void filter_stats_add_range(struct filter_stats *filter_stats, const Acu__Range *range)
{
	if (filter_stats->ranges->len < RANGES_MAX)
		g_ptr_array_add(filter_stats->ranges, message_copy(&range->base));
}

Acu__FilterStats *filter_stats_to_message(const struct filter_stats *filter_stats)
{
	const struct filter_counts *counts = filter_stats->filter.counts;
	uint64_t verdicts[VERDICT_KINDS];
	Acu__FilterStats stats = ACU__FILTER_STATS__INIT;

	if (!counts)
		return message_copy(&stats.base);
	for (size_t i = 0; i < VERDICT_KINDS; i++)
		verdicts[i] = counts->verdicts[i];
	stats.n_verdicts = VERDICT_KINDS;
	stats.verdicts = verdicts;
	stats.missed_by_thread = counts->missed_by_thread;
	stats.ran_out_of_time = counts->ran_out_of_time;
	stats.n_functions = filter_stats->functions->len;
	stats.functions = (Acu__Function **)filter_stats->functions->pdata;
	stats.n_ranges = filter_stats->ranges->len;
	stats.ranges = (Acu__Range **)filter_stats->ranges->pdata;
	return message_copy(&stats.base);
}
