/*
 * Ranks that share a GPU, and wait for each other between kernels: mpirun ring CUBIN ROUNDS
 * Rank R starts with 100 R. In each round a kernel adds one, and the next rank gets the result.
 * All launch the same shape, of which the first R + 1 blocks have work.
 */
#include <cuda.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/post.h"

#define BLOCK_THREADS 256
#define CHECK(call)                                                             \
	do {                                                                    \
		CUresult result = call;                                         \
		if (result)                                                     \
			errx(EXIT_FAILURE, "%s failed with %d", #call, result); \
	} while (0)

static CUfunction load_kernel(const char *cubin)
{
	CUcontext context;
	CUmodule module;
	CUfunction increment;

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoad(&module, cubin));
	CHECK(cuModuleGetFunction(&increment, module, "increment"));
	return increment;
}

int main(int argc, char **argv)
{
	CUdeviceptr data;
	int rank, size;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: ring CUBIN ROUNDS");
	post_open(&rank, &size);

	CUfunction increment = load_kernel(argv[1]);
	size_t count = (size_t)(rank + 1) * BLOCK_THREADS;
	unsigned value = 100 * rank;

	CHECK(cuMemAlloc(&data, count * sizeof(value)));
	for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
		CHECK(cuMemsetD32Async(data, value, count, NULL));
		CHECK(cuLaunchKernel(increment, size, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL,
				     (void *[]){ &data, &count }, NULL));
		CHECK(cuMemcpyDtoH(&value, data + (count - 1) * sizeof(value), sizeof(value)));
		value = post_pass_on(value);
	}
	printf("rank %d has %u\n", rank, value);
	post_close();
	return EXIT_SUCCESS;
}
