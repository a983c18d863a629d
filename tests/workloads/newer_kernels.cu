// What only newer compilers and chips have. It is built for sm_120, and only read.
#include <cstdint>
#include <cuda/ptx>

extern "C" __block_size__((256, 1, 1), (2, 1, 1)) __global__ void increment(unsigned *data, size_t)
{
	data[blockIdx.x]++;
}

extern "C" __block_size__((32, 4, 2)) __global__ void fixed_block(unsigned *data)
{
	data[blockIdx.x]++;
}

extern "C" __cluster_dims__(2, 1, 1) __global__ void counts_blocks(unsigned *data)
{
	data[blockIdx.x]++;
}

extern "C" __global__ void bulk_copy(const unsigned *from, unsigned *to)
{
	using namespace cuda::ptx;
	__shared__ alignas(128) unsigned tile[256];
	__shared__ uint64_t barrier;

	mbarrier_init(&barrier, 1);
	cp_async_bulk(space_cluster, space_global, tile, from, sizeof(tile), &barrier);
	while (!mbarrier_try_wait_parity(&barrier, 0))
		continue;
	*to = tile[7];
}
