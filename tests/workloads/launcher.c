/*
 * Launches kernels for a Python program, through ctypes. Where it is preloaded, it can also launch
 * one for each tensor that PyTorch's CPU build allocates: from inside the operator and without the
 * GIL, as a GPU build does. Such a launch has as many blocks as the tensor has bytes.
 */
#include <cuda.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define TENSOR_ALIGNMENT 64

#define CHECK(call)                                       \
	do {                                              \
		if (call) {                               \
			fputs(#call " failed\n", stderr); \
			exit(1);                          \
		}                                         \
	} while (0)

void launcher_open(const char *binary);
void launcher_launch(unsigned blocks);
void launcher_wait(void);
void launcher_begin_capture(void);
void launcher_end_capture(void);
void launcher_launch_graph(void);
void launcher_follow_tensors(bool follows);

static CUcontext context;
static CUfunction kernel;
static CUstream stream;
static CUdeviceptr array;
static CUgraphExec executable;
static bool follows_tensors;
static _Thread_local bool is_launching;

void launcher_open(const char *binary)
{
	CUmodule module;

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoad(&module, binary));
	CHECK(cuModuleGetFunction(&kernel, module, "increment"));
	CHECK(cuStreamCreate(&stream, 0));
	CHECK(cuMemAlloc(&array, sizeof(unsigned)));
}

void launcher_launch(unsigned blocks)
{
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, stream,
			     (void *[]){ &array, &(size_t){ 1 } }, NULL));
}

void launcher_wait(void)
{
	CHECK(cuCtxSynchronize());
}

void launcher_begin_capture(void)
{
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

void launcher_end_capture(void)
{
	CUgraph graph;

	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiate(&executable, graph, 0));
	CHECK(cuGraphDestroy(graph));
}

void launcher_launch_graph(void)
{
	CHECK(cuGraphLaunch(executable, stream));
}

void launcher_follow_tensors(bool follows)
{
	follows_tensors = follows;
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	if (follows_tensors && alignment == TENSOR_ALIGNMENT && size && !is_launching) {
		is_launching = true;
		launcher_launch(size);
		is_launching = false;
	}
	return (*memptr = memalign(alignment, size)) ? 0 : ENOMEM;
}
