#include "client/cli/job.h"

#include "proto/support/rank.h"

bool job_has_other_ranks(void)
{
	char complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;

	return rank_find(&rank, complaint) && rank.count != 1;
}
