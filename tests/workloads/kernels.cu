// The kernels of scripted.c. tests/doubles/kernels.c does the same work on the host.
#include <cstdint>
#include <cstdio>

#include "scripted.h"

__device__ unsigned counter;

static __device__ size_t position()
{
	return blockIdx.x * (size_t)blockDim.x + threadIdx.x;
}

static __device__ void add_one(unsigned *data, size_t count)
{
	if (position() < count)
		data[position()]++;
}

extern "C" __global__ void increment(unsigned *data, size_t count)
{
	add_one(data, count);
}

extern "C" __global__ void increment_indirect(unsigned **data, size_t count)
{
	add_one(*data, count);
}

extern "C" __global__ void increment_hidden(uintptr_t masked, size_t count)
{
	add_one((unsigned *)(masked ^ POINTER_MASK), count);
}

extern "C" __global__ void increment_global(unsigned *, size_t)
{
	add_one(&counter, 1);
}

extern "C" __global__ void shout(unsigned *data, size_t count)
{
	if (!position())
		printf("shout\n");
	add_one(data, count);
}

extern "C" __global__ void use_heap(unsigned *data, size_t count)
{
	if (!position())
		free(malloc(count));
	add_one(data, count);
}

extern "C" __global__ void ncclDevKernel_Sum(unsigned *data, size_t count)
{
	add_one(data, count);
}

extern "C" __global__ void fault(unsigned *, size_t)
{
	__trap();
}

// Takes about three seconds.
extern "C" __global__ void linger(unsigned *data, size_t count)
{
	for (int i = 0; i < 3000; i++)
		__nanosleep(1000000);
	add_one(data, count);
}

// Ends once the first number is 1.
extern "C" __global__ void await_one(volatile unsigned *data, size_t)
{
	while (*data != 1)
		continue;
}

// The same, under a name that acu takes for one of cuBLAS's.
extern "C" __global__ void nvjet_await_one(volatile unsigned *data, size_t)
{
	while (*data != 1)
		continue;
}

#if __CUDA_ARCH__ >= 800
// The same without a volatile or atomic read, so that its code does not seem to poll.
extern "C" __global__ void await_copy(unsigned *data, size_t)
{
	__shared__ __align__(16) volatile unsigned copy[4];

	do
		asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;"
			     :
			     : "l"(__cvta_generic_to_shared((void *)copy)), "l"(data)
			     : "memory");
	while (*copy != 1);
}
#endif

// Reads its array as often as the first number says.
extern "C" __global__ void work_by_first(volatile unsigned *data, size_t)
{
	for (unsigned left = *data; left; left--)
		data[position()];
}

// No branch and no loop, so every warp runs each instruction once. It reads all and writes nothing.
extern "C" __global__ void read_once(unsigned *data, size_t)
{
	asm volatile("{ .reg .u32 value; ld.volatile.global.u32 value, [%0]; }" ::"l"(data +
										      position()));
}

namespace sample
{
template <typename T, int Step> __global__ void advance(T *data, size_t count)
{
	for (int i = 0; i < Step; i++)
		add_one(data, count);
}

template __global__ void advance<unsigned, 1>(unsigned *, size_t);
} // namespace sample

// acu takes them for the kernels of XLA's tuner.
namespace stream_executor::gpu
{
__global__ void RepeatBufferKernelImpl(unsigned *, size_t)
{
}

__global__ void RedzoneAllocatorKernelImpl(unsigned *, size_t)
{
}

__global__ void DelayKernel(volatile unsigned *data, size_t)
{
	while (*data != 1)
		continue;
}
} // namespace stream_executor::gpu

struct span {
	unsigned *data;
	size_t count;
};

extern "C" __global__ void increment_in_struct(span array)
{
	add_one(array.data, array.count);
}

struct long_span : span {
	uint64_t padding[18];
};

extern "C" __global__ void increment_in_long_struct(long_span array)
{
	add_one(array.data, array.count);
}

// Only the double can tell that a launch is repeated, and then changes the second array too.
extern "C" __global__ void stray(unsigned *data, uintptr_t)
{
	add_one(data, STRAY_COUNT);
}

// The same, with a plain pointer to the second.
extern "C" __global__ void stray_in_view(unsigned *data, unsigned *)
{
	add_one(data, STRAY_COUNT);
}

// Likewise, only in the double does a repeat never end.
extern "C" __global__ void hang_when_repeated(unsigned *data, size_t count)
{
	add_one(data, count);
}

extern "C" __global__ void fault_when_repeated(unsigned *data, size_t count)
{
	add_one(data, count);
}
