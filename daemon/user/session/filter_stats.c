#include "daemon/user/session/filter_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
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

bool sightings_init(struct sightings *sightings, const Acu__Filter *rules, GError **error)
{
	char cause[PATTERN_ERROR_BYTES];

	sightings->functions = g_ptr_array_new();
	sightings->ranges = g_ptr_array_new_with_free_func(message_free);

	sightings->memory =
		create_memory(&sightings->counts_fd, offsetof(struct session_memory, counts) +
							     launch_filter_counts_bytes(rules));
	if (!sightings->memory)
		return fail(error, "acud cannot share the filters' counts: %s.", g_strerror(errno));
	return !launch_filter_init(&sightings->filter, rules, &sightings->memory->counts, cause) ||
	       fail(error, "A regular expression is malformed: %s.", cause);
}

void sightings_finish(struct sightings *sightings)
{
	if (sightings->memory) {
		munmap(sightings->memory, sizeof(*sightings->memory));
		close(sightings->counts_fd);
	}
	launch_filter_finish(&sightings->filter);
	g_clear_pointer(&sightings->functions, g_ptr_array_unref);
	g_clear_pointer(&sightings->ranges, g_ptr_array_unref);
}

void sightings_restart(struct sightings *sightings)
{
	memset(sightings->filter.counts, 0, launch_filter_counts_bytes(sightings->filter.rules));
}

void sightings_add_function(struct sightings *sightings, const Acu__Function *function)
{
	size_t bytes = protobuf_c_message_get_packed_size(&function->base);

	if (sightings->functions->len == FUNCTIONS_MAX ||
	    sightings->function_bytes + bytes > FUNCTION_BYTES_MAX ||
	    g_ptr_array_find(sightings->functions, function, NULL))
		return;
	sightings->function_bytes += bytes;
	g_ptr_array_add(sightings->functions, (void *)function);
}

void sightings_add_range(struct sightings *sightings, const Acu__Range *range)
{
	if (sightings->ranges->len < RANGES_MAX)
		g_ptr_array_add(sightings->ranges, message_copy(&range->base));
}

Acu__FilterStats *sightings_tally(const struct sightings *sightings)
{
	const struct filter_counts *counts = sightings->filter.counts;
	uint64_t verdicts[VERDICT_KINDS];
	Acu__FilterStats tally = ACU__FILTER_STATS__INIT;

	if (!counts)
		return message_copy(&tally.base);
	for (size_t i = 0; i < VERDICT_KINDS; i++)
		verdicts[i] = counts->verdicts[i];
	tally.n_verdicts = VERDICT_KINDS;
	tally.verdicts = verdicts;
	tally.missed_by_thread = counts->missed_by_thread;
	tally.ran_out_of_time = counts->ran_out_of_time;
	tally.n_functions = sightings->functions->len;
	tally.functions = (Acu__Function **)sightings->functions->pdata;
	tally.n_ranges = sightings->ranges->len;
	tally.ranges = (Acu__Range **)sightings->ranges->pdata;
	return message_copy(&tally.base);
}
