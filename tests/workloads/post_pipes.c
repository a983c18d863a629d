/* Each rank has a named pipe in the working folder. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/workloads/post.h"

static int inbox, outbox;

static int read_variable(const char *of_open_mpi, const char *of_mpich)
{
	const char *text = getenv(getenv(of_open_mpi) ? of_open_mpi : of_mpich);

	if (!text)
		errx(EXIT_FAILURE, "start this with mpirun");
	return (int)strtol(text, NULL, 10);
}

static int open_pipe(int rank, int mode)
{
	char name[32];

	snprintf(name, sizeof(name), "inbox-%d", rank);
	mkfifo(name, 0600);
	return open(name, mode);
}

void post_open(int *rank, int *size)
{
	*rank = read_variable("OMPI_COMM_WORLD_RANK", "PMI_RANK");
	*size = read_variable("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");
	/* Opening it only to read would wait for the previous rank, all around the ring. */
	inbox = open_pipe(*rank, O_RDWR);
	outbox = open_pipe((*rank + 1) % *size, O_WRONLY);
}

void post_close(void)
{
	close(inbox);
	close(outbox);
}

unsigned post_pass_on(unsigned value)
{
	if (write(outbox, &value, sizeof(value)) != sizeof(value) ||
	    read(inbox, &value, sizeof(value)) != sizeof(value))
		err(EXIT_FAILURE, "passing a message");
	return value;
}
