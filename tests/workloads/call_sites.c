/* Launches one kernel from two functions in turn, and through the stubs that nvcc would make. */
#include <cuda.h>
#include <stdlib.h>

static CUfunction kernel;
static CUdeviceptr array;

static void launch(void) __asm__("__device_stub__increment");

static void launch(void)
{
	if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &array, &(size_t){ 1 } },
			   NULL))
		exit(1);
}

static void increment(void)
{
	launch();
}

static void first(void)
{
	increment();
}

static void second(void)
{
	increment();
}

int main(int argc, char **argv)
{
	CUcontext context;
	CUmodule module;

	if (argc != 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
	    cuCtxSetCurrent(context) || cuModuleLoad(&module, argv[1]) ||
	    cuModuleGetFunction(&kernel, module, "increment") ||
	    cuMemAlloc(&array, sizeof(unsigned)))
		return 1;
	for (int i = 0; i < 5; i++) {
		first();
		second();
		second();
	}
	return cuCtxSynchronize();
}
