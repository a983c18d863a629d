#include <mpi.h>

#include "tests/workloads/post.h"

static int next, previous;

void post_open(int *rank, int *size)
{
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_size(MPI_COMM_WORLD, size);
	next = (*rank + 1) % *size;
	previous = (*rank + *size - 1) % *size;
}

void post_close(void)
{
	MPI_Finalize();
}

unsigned post_pass_on(unsigned value)
{
	MPI_Sendrecv_replace(&value, 1, MPI_UNSIGNED, next, 0, previous, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	return value;
}
