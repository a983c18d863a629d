// Kernels that can wait for a flag in each way, and some that only look so. They are only read.

#define KERNEL extern "C" __global__ void

KERNEL on_volatile(volatile int *flag)
{
	while (!*flag)
		continue;
}

KERNEL on_acquire(int *flag)
{
	for (int seen = 0; !seen;)
		asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(seen) : "l"(flag));
}

KERNEL on_generic(int *flag)
{
	for (int seen = 0; !seen;)
		asm volatile("ld.relaxed.sys.s32 %0, [%1];" : "=r"(seen) : "l"(flag));
}

KERNEL on_fence(const int *flag)
{
	while (!*flag)
		__threadfence();
}

KERNEL on_addition(int *flag)
{
	while (!atomicAdd(flag, 0))
		continue;
}

KERNEL on_float(float *flag)
{
	while (atomicAdd(flag, 0) == 0)
		continue;
}

KERNEL on_lock(int *flag)
{
	while (atomicCAS(flag, 0, 1))
		continue;
}

KERNEL on_surface(cudaSurfaceObject_t flag)
{
	for (int seen = 0; !seen;)
		asm volatile("suld.b.1d.cv.b32.trap {%0}, [%1, {0}];" : "=r"(seen) : "l"(flag));
}

#if __CUDA_ARCH__ >= 900
KERNEL on_multicast(int *flag)
{
	for (int seen = 0; !seen;)
		asm volatile("multimem.ld_reduce.relaxed.sys.global.add.u32 %0, [%1];"
			     : "=r"(seen)
			     : "l"(flag));
}
#endif

#if __CUDA_ARCH__ >= 1000
KERNEL on_wide(long *flags)
{
	for (long a = 0, b = 0, c = 0, d = 0; !(a & b & c & d);)
		asm volatile("ld.relaxed.sys.global.v4.s64 {%0, %1, %2, %3}, [%4];"
			     : "=l"(a), "=l"(b), "=l"(c), "=l"(d)
			     : "l"(flags));
}
#endif

static __device__ __noinline__ int read_flag(volatile int *flag)
{
	return *flag;
}

static __device__ __noinline__ int read_next(volatile int *flag)
{
	return flag[1];
}

KERNEL in_function(int *flag)
{
	while (!read_flag(flag))
		continue;
}

KERNEL through_pointer(int *flag, int choice)
{
	int (*volatile readers[])(volatile int *) = { read_flag, read_next };

	while (!readers[choice](flag))
		continue;
}

// Its branch goes back further than the low byte of a distance reaches.
KERNEL in_long_loop(volatile int *flag, float *sum)
{
	float value = *sum;

	while (!*flag)
#pragma unroll
		for (int i = 0; i < 300; i++)
			value = value * value + 1;
	*sum = value;
}

// These two are data races, which work because their reads pass the first cache by.
KERNEL on_uncached(int *flag)
{
	for (int seen = 0; !seen; __syncthreads())
		asm volatile("ld.global.L1::no_allocate.s32 %0, [%1];"
			     : "=r"(seen)
			     : "l"(flag)
			     : "memory");
}

#if __CUDA_ARCH__ >= 800
KERNEL on_copy(int *flag)
{
	__shared__ __align__(16) volatile int copy[4];

	do
		asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;"
			     :
			     : "l"(__cvta_generic_to_shared((void *)copy)), "l"(flag)
			     : "memory");
	while (!*copy);
}
#endif

KERNEL plain_loop(float *sums, const float *__restrict__ terms, int count)
{
	for (int i = threadIdx.x; i < count; i += blockDim.x)
		sums[i] /= terms[i];
}

KERNEL unused_atomics(int *bins, const int *items, int count)
{
	for (int i = threadIdx.x; i < count; i += blockDim.x)
		atomicExch(bins + items[i], i);
}

KERNEL before_loop(volatile int *count, int *data)
{
	for (int i = *count; i > 0; i /= 3)
		data[i] = i;
}

KERNEL in_shared(int *data)
{
	__shared__ volatile int flag;

	flag = data[threadIdx.x];
	while (!flag)
		continue;
}

KERNEL on_clock(long cycles)
{
	for (long start = clock64(); clock64() - start < cycles;)
		continue;
}

KERNEL last_block(unsigned *done, int *data)
{
	__threadfence();
	if (atomicAdd(done, 1) == gridDim.x - 1)
		data[0] = data[1];
}
