/*
 * y = a * x + y on the GPU: a kernel that DRAM holds back. The driver compiles it from PTX and is
 * opened at run time, so building this takes nothing but cuda.h.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT (1U << 24)
#define BLOCK_THREADS 256

/* Expands first, since cuda.h gives some functions a later version's name. */
#define NAME_OF(function) #function
#define CALL(function, ...) \
	check(#function, ((__typeof__(function) *)dlsym(driver, NAME_OF(function)))(__VA_ARGS__))

static const char kernel[] =
	".version 7.0\n"
	".target sm_70\n"
	".address_size 64\n"
	".visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y) {\n"
	"	.reg .u32 %block, %size, %i;\n"
	"	.reg .u64 %x, %y;\n"
	"	.reg .f32 %a, %xi, %yi;\n"
	"	ld.param.f32 %a, [a];\n"
	"	ld.param.u64 %x, [x];\n"
	"	ld.param.u64 %y, [y];\n"
	"	mov.u32 %block, %ctaid.x;\n"
	"	mov.u32 %size, %ntid.x;\n"
	"	mov.u32 %i, %tid.x;\n"
	"	mad.lo.u32 %i, %block, %size, %i;\n"
	"	mad.wide.u32 %x, %i, 4, %x;\n"
	"	mad.wide.u32 %y, %i, 4, %y;\n"
	"	ld.global.f32 %xi, [%x];\n"
	"	ld.global.f32 %yi, [%y];\n"
	"	fma.rn.f32 %yi, %a, %xi, %yi;\n"
	"	st.global.f32 [%y], %yi;\n"
	"}\n";

static void check(const char *call, CUresult result)
{
	if (!result)
		return;
	fprintf(stderr, "saxpy: %s failed with CUDA error %d\n", call, result);
	exit(EXIT_FAILURE);
}

int main(void)
{
	const unsigned float_one = 0x3f800000;
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	float a = 2, last;
	CUcontext context;
	CUfunction saxpy;
	CUmodule module;
	CUdeviceptr x, y;

	if (!driver) {
		fprintf(stderr, "saxpy: %s\n", dlerror());
		return EXIT_FAILURE;
	}
	CALL(cuInit, 0);
	CALL(cuDevicePrimaryCtxRetain, &context, 0);
	CALL(cuCtxSetCurrent, context);
	CALL(cuModuleLoadData, &module, kernel);
	CALL(cuModuleGetFunction, &saxpy, module, "saxpy");
	CALL(cuMemAlloc, &x, COUNT * sizeof(float));
	CALL(cuMemAlloc, &y, COUNT * sizeof(float));
	CALL(cuMemsetD32, x, float_one, COUNT);
	CALL(cuMemsetD32, y, float_one, COUNT);
	CALL(cuLaunchKernel, saxpy, COUNT / BLOCK_THREADS, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL,
	     (void *[]){ &a, &x, &y }, NULL);
	CALL(cuMemcpyDtoH, &last, y + (COUNT - 1) * sizeof(float), sizeof(last));
	printf("saxpy: 2 * 1 + 1 = %g\n", last);
	return last != 3;
}
