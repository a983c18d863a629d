/* acu as one rank of a parallel job, as under `mpirun acu`. */
#pragma once

#include <stdbool.h>

/*
 * Whether there are other ranks. A launcher ends them all when one fails or is killed, so a rank
 * lets its program finish and passes on no status but the program's.
 */
bool job_has_other_ranks(void);
