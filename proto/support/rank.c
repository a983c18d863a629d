#include "proto/support/rank.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/support/macros.h"

#define RANK_MAX INT32_MAX
#define VALUE_BYTES_SHOWN 32

struct launcher {
	const char *number;
	/* Optional, and need not be set. */
	const char *count;
	/* Optional. Without this variable, `number` means something else. */
	const char *witness;
	/* Optional, and need not be set. */
	const char *count_on_host;
};

/* A process inherits the variables of every launcher above it, so the innermost come first. */
static const struct launcher launchers[] = {
	/* torchrun, which srun or mpirun starts once on each node. */
	{ "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE" },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL, "OMPI_COMM_WORLD_LOCAL_SIZE" },
	/* MPICH and Intel MPI, whose proxies srun may have started through PMIx. */
	{ "PMI_RANK", "PMI_SIZE", NULL, "MPI_LOCALNRANKS" },
	/* PMIx has no variable for the size. */
	{ "PMIX_RANK", "SLURM_STEP_NUM_TASKS", "SLURM_PMIX_MAPPING_SERV", NULL },
	{ "PMIX_RANK", NULL, NULL, NULL },
	/* A batch script has SLURM_PROCID too, but is no step. */
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", NULL },
	/* Cluster operators set these for a whole container. */
	{ "RANK", "WORLD_SIZE", "WORLD_SIZE", NULL },
};

static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

static bool read_number(const char *variable, uint32_t least, uint32_t most, uint32_t *number,
			char *complaint)
{
	const char *text = value_of(variable);
	char *end;

	if (!text)
		return true;

	unsigned long long value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && value >= least && value <= most) {
		*number = value;
		return true;
	}
	snprintf(complaint, RANK_COMPLAINT_BYTES, "%s is '%.*s', not a number from %u to %u",
		 variable, VALUE_BYTES_SHOWN, text, least, most);
	return false;
}

bool rank_find(Acu__Rank *rank, char complaint[RANK_COMPLAINT_BYTES])
{
	acu__rank__init(rank);
	*complaint = '\0';
	for (const struct launcher *it = launchers; it < launchers + COUNT_OF(launchers); it++) {
		if (!value_of(it->number) || (it->witness && !value_of(it->witness)))
			continue;
		read_number(it->count_on_host, 1, RANK_MAX, &rank->count_on_host,
			    (char[RANK_COMPLAINT_BYTES]){ 0 });
		/* An outer launcher is no fallback: its rank is the same for many processes. */
		return read_number(it->count, 1, RANK_MAX, &rank->count, complaint) &&
		       read_number(it->number, 0, rank->count ? rank->count - 1 : RANK_MAX,
				   &rank->number, complaint);
	}
	return false;
}
