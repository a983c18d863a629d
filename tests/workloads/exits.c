/*
 * A CUDA program that starts the driver only when told, so that forks and exit handlers can come
 * first:  exits kernels.cubin init later:handler launch:2 sync done open launch sync
 * Calls may fail during the exit, so each launch that the driver has taken prints a line.
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/script.h"

#define THREADS 32
#define CHECK(call) check(#call, call)

static const char *cubin_path;
static CUcontext context;
static CUfunction kernel;
static CUdeviceptr array;

static void check(const char *call, CUresult result)
{
	if (result)
		script_fail(call, result);
}

static void run_init(char **arguments)
{
	(void)arguments;
	CHECK(cuInit(0));
}

static void run_load(char **arguments)
{
	CUmodule module;
	(void)arguments;

	CHECK(cuModuleLoad(&module, cubin_path));
	CHECK(cuModuleGetFunction(&kernel, module, "increment"));
}

static void run_open(char **arguments)
{
	run_init(arguments);
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	run_load(arguments);
	CHECK(cuMemAlloc(&array, sizeof(unsigned[THREADS])));
}

static void run_launch(char **arguments)
{
	void *parameters[] = { &array, &(size_t){ THREADS } };

	for (size_t i = script_number(arguments[0], 1); i > 0; i--)
		if (!cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, parameters, NULL))
			puts("launched");
}

/* By copy, by poll, or else by a wait for the context. */
static void run_sync(char **arguments)
{
	if (*arguments[0] == 'c')
		cuMemcpyDtoH(&(unsigned){ 0 }, array, sizeof(unsigned));
	else if (*arguments[0] != 'p')
		cuCtxSynchronize();
	while (*arguments[0] == 'p' && cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY)
		continue;
}

static void run_close(char **arguments)
{
	(void)arguments;
	CHECK(cuDevicePrimaryCtxRelease(0));
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "init", run_init },
		{ "open", run_open },
		{ "launch", run_launch },
		{ "sync", run_sync },
		{ "close", run_close },
		{ "load", run_load },
		{ 0 },
	};

	if (argc < 2)
		script_fail("finding the cubin's path", -1);
	cubin_path = argv[1];
	script_run(argv + 2, commands);
	return EXIT_SUCCESS;
}
